/*
 * profile.c
 *		A section of AWS's credentials file or config file.
 *
 * Any line may hold a secret, so errors give only its number.
 */
#include "common/portable.h"

#include <sys/stat.h>

#include "common/bucket/credentials.h"
#include "common/s3/profile.h"

typedef struct SectionReader
{
	AwsSection *section;
	bool is_config;
	const char *type; /* "profile" or "services" */
	const char *name;
	int line;
	bool in_section;
	AwsSetting **link;	/* where the next setting goes */
	const char *parent; /* a setting with no value, which others may be under */
	size_t parent_indent;
} SectionReader;

static const char *
file_path(const char *variable, const char *usual)
{
	const char *path = environment_value(variable);
	char home[MAXPGPATH];

	if (path == NULL)
		path = usual;
	if (strncmp(path, "~/", 2) == 0 && get_home_path(home))
		return psprintf("%s%s", home, path + 1);
	return path;
}

static void
refuse_line(const AwsSection *section, int line, const char *problem)
{
	credentials_refuse_file(section->path,
							psprintf("Line %d %s.", line, problem));
}

/* People write "[name]" and "[profile name]" in either file. */
static void
read_heading(SectionReader *reader, char *line)
{
	size_t length = strlen(reader->type);
	char *name;
	bool has_type;

	if (line[strlen(line) - 1] != ']')
		refuse_line(reader->section, reader->line,
					"does not end its profile's name with \"]\"");
	line[strlen(line) - 1] = '\0';
	name = trim_blanks(line + 1);
	has_type = strcmp(name, reader->name) != 0 &&
			   pg_strncasecmp(name, reader->type, length) == 0 &&
			   strspn(name + length, BLANKS) > 0;
	if (has_type)
		name = trim_blanks(name + length);

	reader->in_section = strcmp(unquote(name), reader->name) == 0 &&
						 (has_type || strcmp(reader->type, "profile") == 0);
	reader->parent = NULL;
	reader->section->file_has_sections = true;
	reader->section->exists |= reader->in_section;
}

/* A command keeps its quotes and semicolons, which are for the shell. */
static void
read_setting(SectionReader *reader, char *line)
{
	size_t indent = strspn(line, BLANKS);
	char *value = line + strcspn(line, "=:");
	const char *name;

	if (*value == '\0')
		refuse_line(reader->section, reader->line,
					"is not of the form \"name = value\"");
	name = trim_blanks(pnstrdup(line, value - line));
	if (pg_strcasecmp(name, "credential_process") == 0)
		value = pstrdup(trim_blanks(value + 1));
	else
		value = unquote(trim_blanks(without_comment(value, "#;") + 1));

	if (reader->parent && indent > reader->parent_indent)
		name = psprintf("%s.%s", reader->parent, name);
	else
	{
		reader->parent = reader->is_config && value[0] == '\0' ? name : NULL;
		reader->parent_indent = indent;
	}
	if (value[0] == '\0')
		return;
	*reader->link = palloc(sizeof(AwsSetting));
	**reader->link = (AwsSetting){name, value, reader->line};
	reader->link = &(*reader->link)->next;
}

/* Lines of other sections are not checked. */
static void
read_lines(SectionReader *reader, char *text)
{
	for (char *line; (line = next_line(&text)) != NULL;)
	{
		char *copy = without_comment(line, "#;");
		char *bare = trim_blanks(copy);

		reader->line++;
		if (bare[0] == '[')
			read_heading(reader, bare);
		else if (bare[0] != '\0' && reader->in_section)
			read_setting(reader, line);
		pfree(copy);
	}
}

/* As for AWS's tools, a file that cannot be seen is not there. */
static AwsSection *
read_section(bool is_config, const char *type, const char *name)
{
	AwsSection *section = palloc0(sizeof(AwsSection));
	SectionReader reader = {section, is_config, type, name,
							.link = &section->settings};
	struct stat status;

	section->path = is_config ? file_path("AWS_CONFIG_FILE", "~/.aws/config") :
								file_path("AWS_SHARED_CREDENTIALS_FILE",
										  "~/.aws/credentials");
	section->file_exists = strcmp(section->path, DEVNULL) != 0 &&
						   stat(section->path, &status) == 0;
	if (section->file_exists)
	{
		char *text = credentials_read_file(section->path);

		read_lines(&reader, text);
		pfree(text);
	}
	return section;
}

const char *
aws_profile_name(const char *option)
{
	const char *name = option ? option : environment_value("AWS_PROFILE");

	return name ? name : "default";
}

AwsSection *
aws_credentials_profile(const char *name)
{
	return read_section(false, "profile", name);
}

AwsSection *
aws_config_profile(const char *name)
{
	return read_section(true, "profile", name);
}

AwsSection *
aws_config_services(const char *name)
{
	return read_section(true, "services", name);
}

const char *
aws_setting(const AwsSection *section, const char *name)
{
	const char *value = NULL;

	for (const AwsSetting *each = section->settings; each; each = each->next)
	{
		if (pg_strcasecmp(each->name, name) != 0)
			continue;
		if (value && strcmp(value, each->value) != 0)
			refuse_line(section, each->line,
						"contradicts an earlier line of its profile");
		value = each->value;
	}
	return value;
}
