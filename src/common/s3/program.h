/*
 * program.h
 *		Running a program for what it prints.
 */
#ifndef RECLAIM_COMMON_S3_PROGRAM_H
#define RECLAIM_COMMON_S3_PROGRAM_H

/*
 * Run a shell command, with no input and with its errors thrown away.  What
 * it prints goes into the buffer, with a zero at its end.  Returns what went
 * wrong, to follow the program's name in a message, or NULL.
 */
extern const char *program_run(const char *command, int timeout_ms,
							   char *buffer, size_t size);

#endif
