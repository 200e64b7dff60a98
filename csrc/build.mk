# Builds the two native libraries under $(BUILD), and lints the C. The Makefile runs this file
# from the top of the checkout. New .c files are found by themselves; V=1 shows the commands.

CFLAGS ?= -O2 -g
LLVM_CONFIG := $(shell rocks/find-llvm)
LUA_FLAGS := $(if $(LUA_INCDIR),-I'$(LUA_INCDIR)',$(shell pkg-config --cflags lua5.4))
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
SOURCE_FLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -Icsrc -Icsrc/include \
	-isystem $(BUILD)/generated -isystem $(shell $(LLVM_CONFIG) --includedir) $(LUA_FLAGS)
COMPILE := $(CC) $(SOURCE_FLAGS) -fPIC -fvisibility=hidden $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
# nodelete: lua_close unloads C modules while the pool's workers may still be in them.
LINK := $(CC) -shared -pthread -Wl,-z,nodelete $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)
# Clang leaves the sanitizers' symbols for the program to supply.
RESOLVED := $(if $(SANITIZE),,-Wl,-z,defs)
LLVM_LIBS = -Wl,-rpath,$(shell $(LLVM_CONFIG) --libdir) \
	$(shell $(LLVM_CONFIG) --ldflags --libs --system-libs)

SOURCES := $(sort $(shell find csrc -name '*.c'))
RUNTIME_SOURCES := $(filter csrc/runtime/% csrc/device/% csrc/lua/%,$(SOURCES))
CACHE_SOURCES := $(filter csrc/cache/%,$(SOURCES))
PROCESS_SOURCES := $(filter csrc/process/%,$(SOURCES))
SERVER_SOURCES := $(filter csrc/server/%,$(SOURCES))
COMPILER_SOURCES := $(filter-out $(RUNTIME_SOURCES) $(CACHE_SOURCES) $(PROCESS_SOURCES) \
	$(SERVER_SOURCES) csrc/ffi/%,$(SOURCES))
# What specs and benchmarks compile for themselves. bench/peers needs the peers' own headers.
# These examples need the header of an export, or Vulkan's.
FOR_EXPORTS := plain-c microcontroller vulkan-engine
OTHER_SOURCES := $(sort $(shell find $(wildcard spec bench examples) -name '*.c' \
	-not -path 'bench/peers/*' $(FOR_EXPORTS:%=-not -path 'examples/%/*')))
# The runtime's rock and the layers for other languages, less what needs TensorFlow's headers.
OTHER_SOURCES += $(wildcard rocks/runtime/*.c rocks/java/jni/*.c) rocks/tensorflow/runners.c
SCHEMAS := $(patsubst csrc/%.proto,$(BUILD)/generated/%.pb-c,$(shell find csrc -name '*.proto'))

objects = $(1:%.c=$(BUILD)/%.o)
OBJECTS := $(call objects,$(SOURCES) $(OTHER_SOURCES))
RUNTIME := $(BUILD)/lib/tvm/native.so
COMPILER := $(BUILD)/lib/tvm/compiler.so
CACHE_KEYS := $(BUILD)/lib/tvm/cache_keys.so
PROCESSES := $(BUILD)/lib/tvm/processes.so
SERVER := $(BUILD)/bin/tvm-server

# Starts a recipe's line: makes the target's folder, and prints $(1) in place of the command.
step = $(if $(V),,@printf '  %-7s%s\n' $(1);) mkdir -p $(@D);

libraries: $(RUNTIME) $(COMPILER) $(CACHE_KEYS) $(PROCESSES) $(SERVER) \
	$(if $(SANITIZE),$(BUILD)/bin/lua5.4)
	@:

# The file changes only when the commands do, and then everything is built again.
$(BUILD)/commands: export COMMANDS = $(COMPILE) $(LINK)
$(BUILD)/commands: FORCE
	@mkdir -p $(@D); echo "$$COMMANDS" | cmp -s - $@ || echo "$$COMMANDS" > $@

$(BUILD)/%.o: %.c $(BUILD)/commands
	$(call step,cc $<) $(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: csrc/%.proto
	$(call step,protoc $<) protoc-c -Icsrc --c_out=$(BUILD)/generated $<

$(SCHEMAS:=.o): %.o: %.c $(BUILD)/commands
	$(call step,cc $<) $(COMPILE) -c $< -o $@

$(filter $(BUILD)/csrc/frontend/%,$(OBJECTS)): $(SCHEMAS:=.h)

# No -z defs here: Lua's API is left for the host program to supply.
$(RUNTIME): $(call objects,$(RUNTIME_SOURCES))
	$(call step,link $@) $(LINK) -Wl,-soname,libtvm_runtime.so $^ -ldl -lm -o $@

$(COMPILER): $(call objects,$(COMPILER_SOURCES)) $(SCHEMAS:=.o) $(RUNTIME)
	$(call step,link $@) $(LINK) $(RESOLVED) $^ $(LLVM_LIBS) -lprotobuf-c -ljansson -lstb -lturbojpeg -lzip \
		-lm -o $@

$(CACHE_KEYS): $(call objects,$(CACHE_SOURCES)) $(RUNTIME)
	$(call step,link $@) $(LINK) $(RESOLVED) $^ -o $@

$(PROCESSES): $(call objects,$(PROCESS_SOURCES)) $(RUNTIME)
	$(call step,link $@) $(LINK) $(RESOLVED) $^ -lm -o $@

# -rdynamic: the libraries that it loads register their functions with its runtime.
$(SERVER): $(call objects,$(SERVER_SOURCES) $(filter csrc/runtime/% csrc/device/%,$(SOURCES)))
	$(call step,link $@) $(CC) -rdynamic -pthread $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS) $^ -ldl -lm -o $@

# The compiler holds this object, and links it into exports for tvm-ffi. Its source has the object's
# checksum on its command line, because a compiler cache does not see what the assembler reads.
$(BUILD)/ffi.o: $(call objects,$(filter csrc/runtime/% csrc/ffi/%,$(SOURCES)))
	$(call step,link $@) $(CC) -r -nostdlib -Wl,-S $^ \
		$(if $(filter --coverage,$(CFLAGS)),-lgcov) -o $@

$(BUILD)/csrc/codegen/export/ffi_object.o: csrc/codegen/export/ffi_object.c $(BUILD)/ffi.o
	$(call step,cc $<) $(COMPILE) -Wa,-I,$(BUILD) -frandom-seed="$$(cksum <$(BUILD)/ffi.o)" \
		-MMD -MP -c $< -o $@

$(BUILD)/bin/lua5.4: spec/support/sanitized_lua.in spec/support/drop_preload.c
	$(call step,write $@) $(CC) -shared -fPIC $(filter %.c,$^) -o $(@D)/drop_preload.so
	@sed -e "s|@LIBASAN@|$$($(CC) -print-file-name=libasan.so)|" \
		-e "s|@LUA@|$$(command -v lua5.4)|" $< > $@ && chmod +x $@

# The servers use the inside of the runtime, so they bring a copy of their own.
$(BUILD)/lib/fuzzed_servers.so: $(call objects,spec/fuzz/servers.c \
	$(filter-out %/main.c,$(SERVER_SOURCES)) $(filter csrc/runtime/%,$(SOURCES)))
	$(call step,link $@) $(LINK) -Wl,-Bsymbolic $^ -ldl -lm -o $@

$(BUILD)/bin/fuzz: spec/fuzz/harness.c libraries $(BUILD)/lib/fuzzed_servers.so
	$(call step,link $@) $(CC) $(SOURCE_FLAGS) $(CFLAGS) -fsanitize=address,undefined,fuzzer \
		-fno-sanitize-coverage=inline-8bit-counters,pc-table,trace-cmp,indirect-calls \
		-rdynamic $< $(shell pkg-config --libs lua5.4) -o $@

$(BUILD)/hook.so: spec/coverage/hook.c
	$(call step,link $@) $(CC) $(SOURCE_FLAGS) -O2 -shared -fPIC $< -o $@

$(BUILD)/rocks/runtime/open.o: $(BUILD)/generated/sources.inc
$(BUILD)/generated/sources.inc: rocks/runtime/embed lua/tvm/runtime/init.lua
	$(call step,write $@) $^ > $@

include rocks/java/jdk.mk
$(BUILD)/rocks/java/%.o: private COMPILE += $(JNI_FLAGS)
$(BUILD)/rocks/java/%.tidy: private SOURCE_FLAGS += $(JNI_FLAGS)

objects: $(OBJECTS)
	@:

tidy: $(OBJECTS:.o=.tidy)
	@:

# The object stands for the headers that the file includes. Success leaves only counts to print.
$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@clang-tidy --quiet $< -- $(SOURCE_FLAGS) > $@ 2>&1 || { cat $@; exit 1; }

-include $(OBJECTS:.o=.d)
.DELETE_ON_ERROR:
.PHONY: libraries objects tidy FORCE
