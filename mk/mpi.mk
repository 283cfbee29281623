# MPI=yes builds and tests the program with the system's MPI, which needs its headers, mpirun and libclang.

MPI ?= no

ifeq ($(MPI),yes)
FEATURES += --features mpi
else ifneq ($(MPI),no)
$(error MPI is "$(MPI)"; it takes "yes" or "no")
endif

# make bench-mpi MPI=yes ARGS="brunel costs"
.PHONY: bench-mpi
bench-mpi: build
	$(PYTHON) benches/mpi.py --program "$(RELEASE)" $(ARGS)
