/*
 * conda-forge builds PostgreSQL against an old glibc, so its headers include
 * <xlocale.h>, which glibc 2.26 folded into <locale.h>.  This folder is
 * searched last: a system that has the real header keeps it.
 */
#include <locale.h>
