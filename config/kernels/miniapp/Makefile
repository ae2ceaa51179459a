# `make` builds ./miniapp with OpenMP. `make MPI=1` adds MPI. OUT names another folder for it.
FLAGS = -O3 -march=native -g
OUT = .
FC = gfortran
ifdef MPI
CC = mpicc
DEFINES = -DWITH_MPI
endif

.PHONY: all
all:
	$(FC) $(FLAGS) -fopenmp -c reaction.f90 -o "$(OUT)/reaction.o"
	$(CC) $(FLAGS) $(DEFINES) -fopenmp main.c grid.c particles.c ranks.c "$(OUT)/reaction.o" -o "$(OUT)/miniapp"
