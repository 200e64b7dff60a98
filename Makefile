BUILD ?= build
LLVM_CONFIG ?= llvm-config-19
CFLAGS ?= -O2 -g
PROJECT_FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -fPIC -fvisibility=hidden -pthread \
	-Icsrc -Icsrc/include -isystem $(BUILD)/generated -isystem $(shell $(LLVM_CONFIG) --includedir) \
	$(shell pkg-config --cflags lua5.4)
LINK_FLAGS = -shared -pthread -Wl,-z,nodelete

objects = $(patsubst %.c,$(BUILD)/%.o,$(shell find $(1) -name '*.c' 2>/dev/null))
RUNTIME_OBJECTS := $(call objects,csrc/runtime csrc/lua)
COMPILER_OBJECTS := $(call objects,csrc/ir csrc/arith csrc/tir csrc/te csrc/codegen csrc/contrib \
	csrc/frontend)
ONNX_SCHEMA = $(BUILD)/generated/frontend/onnx/schema.pb-c
RUNTIME = $(BUILD)/lib/tvm/native.so
COMPILER = $(BUILD)/lib/tvm/compiler.so

all: $(RUNTIME) $(COMPILER)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: csrc/%.proto
	@mkdir -p $(@D)
	protoc-c -Icsrc --c_out=$(BUILD)/generated $<

$(ONNX_SCHEMA).o: $(ONNX_SCHEMA).c
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -c $< -o $@

$(call objects,csrc/frontend/onnx): $(ONNX_SCHEMA).h

$(RUNTIME): $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(LINK_FLAGS) $(CFLAGS) -Wl,-soname,libtvm_runtime.so $^ -ldl -lm -o $@

$(COMPILER): $(COMPILER_OBJECTS) $(ONNX_SCHEMA).o $(RUNTIME)
	$(CC) $(LINK_FLAGS) $(CFLAGS) $^ $(shell $(LLVM_CONFIG) --ldflags --libs) -lprotobuf-c -lm -o $@

env:
	@echo "export LUA_PATH_5_4='$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;;'"
	@echo "export LUA_CPATH_5_4='$(abspath $(BUILD))/lib/?.so;;'"

-include $(RUNTIME_OBJECTS:.o=.d) $(COMPILER_OBJECTS:.o=.d)
.PHONY: all env
