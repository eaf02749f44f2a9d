/*
 * text.c
 *		Reading a backup's label, or a timeline's history.
 *
 * An archive_command treats these files as it treats segments, so they may be
 * compressed.
 */
#include "postgres.h"

#include <archive.h>

#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "rules/wal/archive/text.h"
#include "runtime/step.h"

/* As in "2030-01-31 23:59:59 CET" */
#define LOCAL_TIME_LENGTH 19

typedef struct TextReading
{
	const Store *store;
	const ArchiveFile *file;
	MemoryContext memory; /* for the result */
	FileText text;
	char *start_time;
} TextReading;

#define fail(...) \
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg(__VA_ARGS__))

/* Returns the length, or -1.  It allows no filter that runs a program. */
static ssize_t
decompress(const char *packed, size_t length, char *text, size_t room)
{
	struct archive *reader = archive_read_new();
	struct archive_entry *entry;
	ssize_t done = -1;

	if (reader && archive_read_support_filter_gzip(reader) == ARCHIVE_OK &&
		archive_read_support_filter_bzip2(reader) == ARCHIVE_OK &&
		archive_read_support_filter_xz(reader) == ARCHIVE_OK &&
		archive_read_support_filter_lzma(reader) == ARCHIVE_OK &&
		archive_read_support_filter_lz4(reader) == ARCHIVE_OK &&
		archive_read_support_filter_zstd(reader) == ARCHIVE_OK &&
		archive_read_support_format_raw(reader) == ARCHIVE_OK &&
		archive_read_open_memory(reader, packed, length) == ARCHIVE_OK &&
		archive_read_next_header(reader, &entry) == ARCHIVE_OK)
		done = archive_read_data(reader, text, room);
	archive_read_free(reader);
	return done;
}

static char *
read_text(const Store *store, const ArchiveFile *file)
{
	char *text = palloc(STORE_READ_BYTES + 1);
	const char *packed;
	size_t packed_length;
	ssize_t length;

	if (file->bytes == 0)
		fail("it is empty");
	if (file->bytes >= STORE_READ_BYTES)
		fail("it is over %d kB", STORE_READ_BYTES / 1024);
	packed = store->kind->read(store, file->key, &packed_length);
	length = decompress(packed, packed_length, text, STORE_READ_BYTES);
	if (length < 0 || length == STORE_READ_BYTES)
		fail("it cannot be decompressed");
	text[length] = '\0';
	return text;
}

/* What follows the name on the first line that has it */
static const char *
line_named(const char *text, const char *name)
{
	const char *start = psprintf("\n%s: ", name);
	const char *found = strstr(text, start);

	if (found == NULL)
		fail("it has no line \"%s\"", name);
	return found + strlen(start);
}

static int64
parse_lsn(const char *text)
{
	unsigned int high;
	unsigned int low;

	if (sscanf(text, "%8X/%8X", &high, &low) != 2 || high > MAX_LSN >> 32)
		fail("it has a location that is no LSN");
	return (int64) high << 32 | low;
}

static void
parse_label(TextReading *reading, const char *text)
{
	const FileName *name = &reading->file->name;
	const char *lines = psprintf("\n%s", text);
	FileText *label = &reading->text;
	const char *time;

	label->start = parse_lsn(line_named(lines, "START WAL LOCATION"));
	label->stop = parse_lsn(line_named(lines, "STOP WAL LOCATION"));
	time = line_named(lines, "START TIME");
	reading->start_time = pnstrdup(time, strcspn(time, "\r\n"));

	/* This line is near the end, so it shows that the file is whole. */
	(void) line_named(lines, "STOP TIME");
	if (label->start < name->lowest || label->start > name->highest)
		fail("it starts outside the segment that it is named after");
	if (label->stop < label->start)
		fail("it stops before it starts");
}

/* Each line has a timeline, the LSN at which it was left, and a reason. */
static void
parse_history(TextReading *reading, char *text)
{
	TimelineFork *forks =
		palloc(sizeof(TimelineFork) * (strlen(text) / 4 + 1));
	int count = 0;
	char *rest;

	for (char *line = strtok_r(text, "\r\n", &rest); line;
		 line = strtok_r(NULL, "\r\n", &rest))
	{
		char *after;
		int64 timeline;

		line += strspn(line, " \t");
		if (*line == '\0' || *line == '#')
			continue;
		timeline = strtoi64(line, &after, 10);
		if (timeline <= (count > 0 ? forks[count - 1].timeline : 0) ||
			timeline >= reading->file->name.timeline)
			fail("it does not list earlier timelines in their order");
		forks[count] = (TimelineFork){timeline, parse_lsn(after)};
		count++;
	}
	if (count == 0)
		fail("it lists no timeline");
	reading->text.nforks = count;
	reading->text.forks =
		memcpy(MemoryContextAlloc(reading->memory,
								  sizeof(TimelineFork) * count),
			   forks, sizeof(TimelineFork) * count);
}

static void
read_and_parse(void *arg)
{
	TextReading *reading = arg;
	char *text = read_text(reading->store, reading->file);

	if (reading->file->name.form == FORM_LABEL)
		parse_label(reading, text);
	else
		parse_history(reading, text);
}

static Timestamp
parse_time(PGFunction input, const char *text)
{
	return DatumGetTimestamp(DirectFunctionCall3(input, CStringGetDatum(text),
												 ObjectIdGetDatum(InvalidOid),
												 Int32GetDatum(-1)));
}

/*
 * A label's times are in the log_timezone of its server.  Ours comes first,
 * because "CST" and "IST" each name several zones.
 */
static void
parse_start_time(void *arg)
{
	TextReading *reading = arg;
	const char *time = reading->start_time;
	Timestamp local;
	pg_time_t seconds;
	long offset;
	int is_dst;

	if (strlen(time) <= LOCAL_TIME_LENGTH || !isdigit((unsigned char) *time))
		return;
	local = parse_time(timestamp_in, pnstrdup(time, LOCAL_TIME_LENGTH));
	seconds = timestamptz_to_time_t(local);
	if (pg_interpret_timezone_abbrev(time + LOCAL_TIME_LENGTH + 1, &seconds,
									 &offset, &is_dst, log_timezone))
		reading->text.started = local - offset * USECS_PER_SEC;
	else
		reading->text.started = parse_time(timestamptz_in, time);
}

const FileText *
file_text_read(const Store *store, const ArchiveFile *file)
{
	FileText *text = palloc(sizeof(FileText));
	TextReading reading = {store, file, CurrentMemoryContext};
	MemoryContext memory =
		AllocSetContextCreate(reading.memory, "pg_reclaim archive file",
							  ALLOCSET_DEFAULT_SIZES);
	const ErrorData *error;

	MemoryContextSwitchTo(memory);
	error = attempt_anywhere(read_and_parse, &reading);

	/* A time zone that we do not know does not make it damaged. */
	if (error == NULL && reading.start_time)
		(void) attempt_anywhere(parse_start_time, &reading);
	MemoryContextSwitchTo(reading.memory);
	*text = reading.text;
	if (error)
		*text = (FileText){pstrdup(error->message)};
	MemoryContextDelete(memory);
	return text;
}
