/*
 * url_keys.h
 *		The keys that the URLs in a text name.
 *
 * The text may be a URL, HTML, Markdown, JSON or prose, and need not be well
 * formed.  Indexes store what this finds, so a text must give the same keys in
 * every release.
 */
#ifndef RECLAIM_COMMON_URL_KEYS_H
#define RECLAIM_COMMON_URL_KEYS_H

#define URL_MAX_KEY_BYTES 1024

/* What comes before a key in a URL, without its scheme */
typedef struct UrlBase
{
	char *memory;	  /* to free, whether or not the base is good */
	const char *text; /* decoded */
	int lead;		  /* the bytes before its first slash */
	int host_end;	  /* case does not matter before this */
} UrlBase;

/* The key lasts only for the call, and need not be valid in any encoding. */
typedef void (*UrlKeyFunction)(const char *key, void *arg);

/* Returns why the text cannot be a base, as a sentence, or NULL. */
extern const char *url_base_parse(const char *text, UrlBase *base);

/*
 * Report what follows each base, decoded and without query or fragment.  Where
 * the text leaves open where a URL ends, each reading is reported.  No key has
 * a part "..".  Takes linear time, allocates nothing and cannot fail.
 */
extern void url_keys_find(const char *text, const UrlBase *bases, int nbases,
						  UrlKeyFunction report, void *arg);

#endif
