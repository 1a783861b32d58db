# The test programs are built by plain rules, with the staged mpicc, as a user's would be.

test_cflags = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread $(CFLAGS)
test_headers = $(wildcard $(srcdir)/test/*.h $(srcdir)/test/mpi/*.h)
programs_in = $(patsubst $(srcdir)/%.$2,%,$(wildcard $(srcdir)/test/$1/*.$2))
unit_tests = $(call programs_in,unit,c)
mpi_tests = $(call programs_in,mpi,c) $(call programs_in,mpi,f90)
unit_sources = $(addprefix $(srcdir)/$(device)/,generic/match.c generic/coll/shape.c base/basics.c \
    base/rank_map.c dynamic/port_name.c)

test/unit/%: $(srcdir)/test/unit/%.c $(libmpi_so_12_SOURCES) $(test_headers)
	@$(MKDIR_P) test/unit
	$(AM_V_CC)$(CC) $(test_cflags) -fsanitize=address,undefined -fno-sanitize-recover=all \
	    -I$(srcdir)/$(device) -o $@ $< $(unit_sources)

# gcc takes MPI_STATUSES_IGNORE for an array of no elements.
test/mpi/%: $(srcdir)/test/mpi/%.c $(test_headers) | mpich/staged
	@$(MKDIR_P) test/mpi
	$(AM_V_CC)$(in_place)/mpicc $(test_cflags) -Wno-stringop-overflow $(SANITIZER) -o $@ $< -lm

test/mpi/%: $(srcdir)/test/mpi/%.f90 | mpich/staged
	@$(MKDIR_P) test/mpi
	$(AM_V_GEN)$(in_place)/mpifort $(SANITIZER) -Jtest/mpi -o $@ $<

run_tests = $(srcdir)/test/run_tests.py --bin $(in_place)

.PHONY: check-unit check-mpi check-system check-mpich check-models check-fuzz soak
check-local: $(unit_tests) $(mpi_tests)
	$(MAKE) check-unit check-mpi

check-unit: $(unit_tests)
	@set -e; for test in $(unit_tests); do echo $$test; $$test; done

# TEST_FLAGS goes to run_tests.py, as in TEST_FLAGS='--layouts node* --only cancel'.
check-mpi: mpich/staged $(mpi_tests)
	set -f; $(run_tests) --source $(srcdir)/test/mpi --built test/mpi $(TEST_FLAGS)

# Launchers, several hosts and other providers. These need root, and what scripts/test installs.
SYSTEM_TESTS = $(notdir $(basename $(wildcard $(srcdir)/test/system/*.test)))
check-system: mpich/staged $(mpi_tests)
	@set -e; for test in $(SYSTEM_TESTS); do \
	    echo "== $$test"; $(abs_srcdir)/test/system/$$test.test; done

check-models:
	$(srcdir)/test/models/check

# The fuzzer needs clang, so the device is compiled once more, into one program with the host.
fuzz_flags = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-strict-aliasing
fuzz_objects = $(patsubst %.c,test/fuzz/objects/%.o,$(filter %.c,$(libmpi_so_12_SOURCES)) test/fuzz/packets.c)
test/fuzz/objects/%.o: $(srcdir)/%.c $(filter %.h,$(libmpi_so_12_SOURCES)) mpich/key
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)clang $(AM_CPPFLAGS) $(fuzz_flags) -fsanitize=fuzzer-no-link -c -o $@ $<

test/fuzz/packets: $(fuzz_objects)
	$(AM_V_CCLD)clang $(fuzz_flags) -fsanitize=fuzzer -o $@ $^ $(libmpi_so_12_LDADD) \
	    $(patsubst %,-Wl$(comma)--wrap=%,$(wrapped) device_fatal)

comma = ,
FUZZ_FLAGS = -runs=30000
check-fuzz: test/fuzz/packets
	$< -seed=$${TEST_SEED:-1} -max_len=512 -detect_leaks=0 -verbosity=0 -print_final_stats=1 $(FUZZ_FLAGS)

# All three layouts run at once.
SOAK_SECONDS = 60
soak: mpich/staged test/mpi/soak
	@echo 'soak 4 arg=$(SOAK_SECONDS) arg=report says=resident timeLimit=$(SOAK_SECONDS)' >test/mpi/testlist.soak
	set -f; $(run_tests) --source $(srcdir)/test/mpi --built test/mpi --lists testlist.soak \
	    --layouts '*tiny*' --jobs 3 --patience 3 $(TEST_FLAGS)

# MPICH's own suite. FOLDERS and LAYOUTS narrow or widen it, and RESUME=1 skips what has passed.
FOLDERS = .
LAYOUTS = node-default
mpich/suite/Makefile: mpich/key | mpich/staged
	rm -rf mpich/suite && mkdir mpich/suite
	cd mpich/suite && ../source/test/mpi/configure --with-mpi='$(abs_builddir)/mpich' \
	    CFLAGS=-O1 CXXFLAGS=-O0 FFLAGS=-O0 FCFLAGS=-O0 >configure.log 2>&1
	cp mpich/source/test/mpi/coll/*.txt mpich/suite/coll

check-mpich: mpich/staged mpich/suite/Makefile
	@echo "Compiling MPICH's tests; the log is mpich/suite/make.log"
	@for folder in dtpools util $(FOLDERS); do \
	    $(MAKE) -C mpich/suite/$$folder || exit; done >mpich/suite/make.log 2>&1
	set -f; $(run_tests) --source mpich/source/test/mpi --built mpich/suite --layouts $(LAYOUTS) \
	    --exclusions $(srcdir)/test/mpich-exclusions --record mpich/suite/passed \
	    $(if $(RESUME),--resume) $(TEST_FLAGS) $(FOLDERS)

clean-local:
	rm -f $(unit_tests) $(mpi_tests) $(fuzz_objects) test/fuzz/packets mpich/staged

# gcc's warnings and clang-tidy, a target for each file so that they run in parallel. Assertions
# stay in, since they tell the analyser what cannot happen. clang-tidy does not read an @FILE.
lint_device = $(addprefix lint/,$(filter %.c,$(libmpi_so_12_SOURCES)) test/fuzz/packets.c)
lint_programs = $(patsubst $(srcdir)/%,lint/%,$(filter-out %/fuzz/packets.c, \
    $(wildcard $(srcdir)/examples/*.c $(srcdir)/test/*/*.c)))
$(lint_device): lint_flags = $(AM_CPPFLAGS:@%=$$(cat %)) -std=gnu11 -Wall -Wextra -fopenmp-simd \
    -fno-strict-aliasing
$(lint_programs): lint_flags = $(test_cflags) -I$(srcdir)/$(device) -isystem '$(stage)$(includedir)'
$(lint_programs): lint_gcc_flags = -Wno-stringop-overflow

.PHONY: lint $(lint_device) $(lint_programs)
lint: $(lint_device) $(lint_programs)
$(lint_device) $(lint_programs): lint/%: mpich/key
	@echo "  LINT     $*"
	@$(CC) $(lint_flags) $(lint_gcc_flags) -O2 -Werror -S -o /dev/null $(srcdir)/$*
	@clang-tidy --quiet $(srcdir)/$* -- $(lint_flags) -fno-caret-diagnostics
