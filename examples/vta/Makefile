# Builds the simulator beside tvm's own libraries, where Lua's cpath finds it.

LIB ?= ../../build/lib
CFLAGS ?= -O2 -g

$(LIB)/vta/simulator.so: $(wildcard simulator/*.[ch]) ../../csrc/include/tvm/runtime.h
	mkdir -p $(@D)
	$(CC) -std=c11 -Wall -Wextra -I../../csrc/include $(CFLAGS) -shared -fPIC -fvisibility=hidden \
		-Wl,-z,nodelete $(filter %.c,$^) $(LIB)/tvm/native.so -o $@
