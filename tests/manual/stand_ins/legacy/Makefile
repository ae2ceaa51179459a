libsolver.a: solver.o
	$(AR) rcs $@ $^
