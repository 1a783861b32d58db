# MPICH is built once, without a device, in ./mpich. The device is compiled with its flags and
# linked with its objects, so that an edit here relinks in seconds.

device = src/mpid/ch4
stage = mpich/stage
in_place = mpich/bin
library = libmpi.so.12.4.1

tools = methane-info methane-stat
noinst_PROGRAMS = libmpi.so.12 methane-info methane-stat
include src/sources.mk

AM_CPPFLAGS = -D_GNU_SOURCE -DMETHANE_VERSION='"$(VERSION)"' -I$(srcdir)/$(device) \
    -I$(srcdir)/$(device)/include @mpich/compile.flags $(HWLOC_CFLAGS) $(FABRIC_CFLAGS) \
    $(VERBS_CFLAGS)
# Straight-line vectorising reads fields that were just stored one by one as a single wide load.
# That waits for every earlier store, the last message's too: a whole cache-line transfer.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -fPIC -fvisibility=hidden -fno-strict-aliasing -pthread \
    -fno-tree-slp-vectorize -fopenmp-simd $(MODE_CFLAGS) $(SANITIZER)

wrapped = $(shell sed -n 's/^WRAP(\(.*\));$$/\1/p' $(srcdir)/host/*.c)
libmpi_so_12_LDFLAGS = -shared -Wl,-soname,libmpi.so.12 -Wl,-z,defs $(wrapped:%=-Wl,--wrap=%)
libmpi_so_12_LDADD = @mpich/link.flags $(HWLOC_LIBS) $(PMIX_LIBS) -ldl -lm
libmpi_so_12_DEPENDENCIES = mpich/key

tool_cppflags = -D_GNU_SOURCE -DMETHANE_VERSION='"$(VERSION)"' -I$(srcdir)/$(device)
methane_stat_SOURCES = src/tools/methane-stat.c src/tools/stat_json.c src/tools/stat_json.h \
    src/mpid/ch4/insight/clean.c src/mpid/ch4/insight/findings.c \
    src/mpid/ch4/insight/report.c src/mpid/ch4/insight/survey.c
methane_stat_CPPFLAGS = $(tool_cppflags)

methane_info_SOURCES = src/tools/methane-info.c src/tools/info_costs.c src/tools/info_costs.h \
    src/mpid/ch4/base/cpu_quota.c
methane_info_CPPFLAGS = $(tool_cppflags) -isystem '$(stage)$(includedir)' $(HWLOC_CFLAGS)
# An RPATH outranks the library path, so that it describes its own library, in the stage too.
methane_info_LDFLAGS = -Wl,--disable-new-dtags \
    -Wl,-rpath,'$$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')'
methane_info_LDADD = libmpi.so.12 $(HWLOC_LIBS)

dist_man1_MANS = man/methane-info.1 man/methane-stat.1

# The script does nothing, and leaves the key's date alone, while its inputs are unchanged.
$(libmpi_so_12_OBJECTS) $(methane_info_OBJECTS): mpich/key
mpich/key: FORCE
	@CC='$(CC)' $(srcdir)/host/build-mpich mpich '$(MPICH_TARBALL)' \
	    CC='$(CC)' CXX='$(CXX)' FC='$(FC)' --prefix='$(prefix)' --bindir='$(bindir)' \
	    --libdir='$(libdir)' --includedir='$(includedir)' --with-pmix='$(PMIX_PREFIX)' $(HOST_MODE)
FORCE:

# The stage is a whole installation. The tools in $(in_place) use it where it lies.
all-local: mpich/staged
mpich/staged: libmpi.so.12 $(tools) $(srcdir)/packaging/finish-stage
	$(AM_V_at)$(INSTALL_PROGRAM) libmpi.so.12 '$(stage)$(libdir)/$(library)'
	$(AM_V_at)$(INSTALL_PROGRAM) $(tools) '$(stage)$(bindir)'
	$(AM_V_at)$(srcdir)/packaging/finish-stage $(stage) $(VERSION) '$(prefix)' '$(bindir)' \
	    '$(libdir)' '$(includedir)' '$(datadir)' '$(mandir)'
	$(AM_V_at)$(MKDIR_P) $(in_place)
	$(AM_V_at)for tool in mpicc mpicxx mpif77 mpifort; do \
	    sed -E 's,^(libdir|includedir|modincdir)="?,&$(abs_builddir)/$(stage),' \
	        '$(stage)$(bindir)'/$$tool >$(in_place)/$$tool && chmod +x $(in_place)/$$tool; done
	$(AM_V_at)ln -sf '$(abs_builddir)/$(stage)$(bindir)'/hydra_* $(in_place)
	$(AM_V_at)ln -sf '$(abs_builddir)/$(stage)$(bindir)'/methane-* $(in_place)
	$(AM_V_at)ln -sf '$(abs_builddir)/$(stage)$(bindir)'/mpiexec.hydra $(in_place)/mpiexec
	$(AM_V_at)touch $@

staged_files = cd $(stage) && find . ! -type d -print0

install-exec-local: mpich/staged
	$(MKDIR_P) '$(DESTDIR)/'
	($(staged_files) | tar --null -T - -cf -) | tar -C '$(DESTDIR)/' -xf - --no-same-owner

uninstall-local:
	($(staged_files)) | (cd '$(DESTDIR)/' && xargs -0 rm -f)

distclean-local:
	rm -rf mpich deb bench-results

# The folder bench is named by its files, since its own name is a target.
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md LICENSE README.md autogen.sh docs examples \
    host packaging pyproject.toml scripts test $(wildcard $(srcdir)/bench/*.*) bench/run

# A build in the source tree leaves its products in those folders.
dist-hook:
	cd $(distdir) && rm -f $(unit_tests) $(mpi_tests) && find . \( -name '*.o' -o -name .deps \
	    -o -name .dirstamp -o -name __pycache__ \) -prune -exec rm -rf {} +

.PHONY: deb bench settings-page
deb: distdir
	$(srcdir)/packaging/make-deb $(distdir) $(VERSION) '$(or $(MPICH_TARBALL),$(wildcard mpich/archive))'

# See docs/benchmarks.md. The shell gets the user's words through its environment, as plain text.
bench: mpich/staged
	set -f; $(srcdir)/bench/run --methane $(in_place)/mpiexec $${ROUNDS:+--rounds "$$ROUNDS"} \
	    $$BENCH_FLAGS $$PEERS

settings-page: mpich/staged
	$(srcdir)/scripts/settings-page $(in_place)/methane-info >settings.md.new
	mv settings.md.new $(srcdir)/docs/settings.md

include test/tests.mk
include test/verbs/verbs.mk
include test/adoption/adoption.mk
