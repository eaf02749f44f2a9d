# pg_reclaim.  Sources and tests are found by wildcard, so adding a file needs
# no change here.  docs/internals/contributing.md describes the targets.

# These targets install what they need, PostgreSQL included, so they have to
# work before there is a PGXS to include.
TASKS = test accept psql demo bench storm fuzz lint format dist deb distcheck

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
find = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(addprefix $(srcdir)/,$(1)))))

EXTENSION = pg_reclaim
EXTVERSION := $(shell sed -n "s/^default_version *= *'\(.*\)'.*/\1/p" $(srcdir)/pg_reclaim.control)

MODULE_big = pg_reclaim
COMMON_SRCS := $(call find,src/common/*.c src/common/*/*.c)
MODULE_SRCS := $(filter-out src/bin/%,$(call find,src/*.c src/*/*.c src/*/*/*.c src/*/*/*/*.c))
OBJS := $(patsubst %.c,%.o,$(MODULE_SRCS))

program_objs = $(patsubst %.c,%.fe.o,$(call find,src/bin/$(1)/*.c src/bin/$(1)/*/*.c) $(COMMON_SRCS))
PROGRAM_OBJS := $(sort $(call program_objs,*))
SCRIPTS_built = pg_reclaim pg_reclaim_agent

RELEASED := $(notdir $(call find,sql/updates/*))
CREATE_SQL = pg_reclaim--$(EXTVERSION).sql
UPDATE_SQL = $(RELEASED:%=pg_reclaim--%--$(EXTVERSION).sql)
DATA_built = $(CREATE_SQL) $(UPDATE_SQL)

NO_INSTALLCHECK = 1

STORE_LIBS = -pthread -lcurl -lexpat
PG_CPPFLAGS = -I$(srcdir)/src -I$(includedir) -idirafter $(srcdir)/scripts/compat \
	-DPG_RECLAIM_VERSION='"$(EXTVERSION)"' -DPG_RECLAIM_RELEASED='"$(RELEASED)"' \
	-DPG_RECLAIM_BINDIR='"$(bindir)"'
PG_CFLAGS = -pthread -Werror=implicit-function-declaration
SHLIB_LINK = $(STORE_LIBS) -larchive $(libpq)

DEPS := $(patsubst %.o,%.d,$(OBJS) $(PROGRAM_OBJS))
EXTRA_CLEAN = $(PROGRAM_OBJS) $(DEPS) kit_sql.inc build

# Nothing here is worth inlining into a query, so JIT bitcode is not built.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# conda-forge's builds name a compiler that they do not ship, and an option
# that older ones reject.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

# Before PostgreSQL 16 a module's symbols are all global: another module's must
# not stand in for ours.
ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,-Bsymbolic-functions
endif

# A build in another folder takes only sources from here, never objects.
VPATH =
vpath %.c $(srcdir)
vpath %.control $(srcdir)

%.o: %.c
	@$(MKDIR_P) $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

%.fe.o: %.c
	@$(MKDIR_P) $(@D)
	$(CC) $(CFLAGS) -DFRONTEND $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(OBJS) $(PROGRAM_OBJS): $(srcdir)/Makefile $(srcdir)/pg_reclaim.control
-include $(DEPS)

pg_reclaim: $(call program_objs,pg_reclaim)
pg_reclaim_agent: $(call program_objs,agent)
$(SCRIPTS_built):
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(LDFLAGS_EX) -L$(pkglibdir) -lpgcommon -lpgport \
		$(libpq) $(STORE_LIBS) $(filter -lcrypto,$(LIBS)) -lm -o $@

# Depending on the folders too notices a file that was removed.
$(shlib): $(addprefix $(srcdir)/,$(sort $(dir $(OBJS))))

SQL_INPUTS := $(addprefix $(srcdir)/,$(call find,sql/*.sql sql/*/ sql/*/* sql/updates/*/*) scripts/join-sql pg_reclaim.control)

$(CREATE_SQL): $(SQL_INPUTS)
	$(srcdir)/scripts/join-sql >$@

$(UPDATE_SQL): pg_reclaim--%--$(EXTVERSION).sql: $(SQL_INPUTS)
	$(srcdir)/scripts/join-sql $* >$@

# The bytes of the kit, for pg_reclaim to print
src/bin/pg_reclaim/kit.fe.o: kit_sql.inc
kit_sql.inc: $(SQL_INPUTS)
	$(srcdir)/scripts/join-sql kit | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@

install: install-man
install-man:
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_DATA) $(srcdir)/src/bin/pg_reclaim/pg_reclaim.1 '$(DESTDIR)$(mandir)/man1'

uninstall: uninstall-man
uninstall-man:
	rm -f '$(DESTDIR)$(mandir)/man1/pg_reclaim.1'

.PHONY: install-man uninstall-man

installcheck:
	PATH='$(bindir)':"$$PATH" $(srcdir)/scripts/run-suites $(T)

endif

.PHONY: $(TASKS)

test accept:
	@set -f; scripts/$@ $(T)

psql:
	@scripts/with-server --preload --create-extension psql

demo:
	@scripts/with-server --preload --create-extension scripts/run-demo $(D)

bench:
	@scripts/bench $(B)

storm:
	@scripts/storm

fuzz:
	@scripts/fuzz $(T)

lint:
	@scripts/lint $(L)

format:
	@scripts/format $(F)

dist deb:
	@scripts/package $@

distcheck:
	@scripts/package check
