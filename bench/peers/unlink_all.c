/*
 * unlink_all.c
 *		The least that deleting files can cost.
 *
 * usage: unlink_all FOLDER COUNT [sync]
 *
 * Unlinks the files named like WAL segments 1 to COUNT, with "sync" syncing
 * the folder after each.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int
main(int argc, char **argv)
{
	int folder = argc > 2 ? open(argv[1], O_RDONLY | O_DIRECTORY) : -1;
	long count = argc > 2 ? atol(argv[2]) : 0;

	for (long i = 1; i <= count; i++)
	{
		char name[32];

		snprintf(name, sizeof(name), "00000001%08lX%08lX", i >> 8, i & 255);
		if (unlinkat(folder, name, 0) != 0 || (argc > 3 && fsync(folder) != 0))
		{
			perror(name);
			return 1;
		}
	}
	return folder < 0;
}
