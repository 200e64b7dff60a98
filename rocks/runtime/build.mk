# Builds the runtime alone under $(OUT): a static library, the Lua module and tvm-server. It needs a
# C compiler, the DLPack header and Lua's headers. The Makefile runs this file from the top of the
# checkout.
#
# GPUs are apart, in libtvm_device.a, and in tvm.gpu_runtime, which is the Lua module with that too.
#
#   LUA         pkg-config's name for the host's Lua: lua5.4, luajit, or none
#   LUA_INCDIR  its headers, in place of asking pkg-config
#   LUA_LIBS    on Windows, where a module links to the host's Lua: its DLL or import library
#   STATIC      if set, tvm-server is linked statically

LUA ?= lua5.4
OUT ?= build/runtime-$(LUA)
PREFIX ?= /usr/local
CFLAGS ?= -O2

IS_WINDOWS := $(findstring mingw,$(shell $(CC) -dumpmachine))
HAS_LUA := $(filter-out none,$(LUA))
LUA_FLAGS := $(if $(LUA_INCDIR),-I'$(LUA_INCDIR)',$(if $(HAS_LUA),$(shell pkg-config --cflags $(LUA))))
SYSTEM_LIBS := $(if $(IS_WINDOWS),-lsynchronization,-pthread -ldl -lm)
ELF_FLAGS := -fPIC -fvisibility=hidden -fno-plt -ffunction-sections
COMPILE := $(CC) -std=c11 -D_GNU_SOURCE -DTVM_RUNTIME_ALONE -Wall -Wextra -Icsrc -Icsrc/include \
	-I$(OUT) $(LUA_FLAGS) $(if $(IS_WINDOWS),-fno-ident,$(ELF_FLAGS)) $(CPPFLAGS) $(CFLAGS)
# nodelete: lua_close unloads C modules while the pool's workers may still be in them.
ELF_LINK_FLAGS := -Wl,-z,nodelete,-z,noseparate-code,--gc-sections
MODULE_FLAGS := $(if $(IS_WINDOWS),-static-libgcc,$(ELF_LINK_FLAGS))

SOURCES := $(sort $(shell find csrc/runtime rocks/runtime/binding.c \
	$(if $(HAS_LUA),csrc/lua rocks/runtime/open.c) -name '*.c'))
DEVICE_SOURCES := $(sort $(shell find csrc/device -name '*.c')) \
	$(if $(HAS_LUA),rocks/runtime/open_gpu.c)
# What a call or a copy goes through is compiled for speed, and the rest for size.
HOT := $(addprefix csrc/runtime/,arguments.c instance.c steps.c threads.c tensor_copy.c element.c \
	model/run.c module/checksum.c) $(addprefix csrc/lua/,executable.c model_closures.c \
	tensor_elements.c)
FOR_SIZE := $(if $(filter -O2 -O3,$(CFLAGS)),-Os)
# LuaJIT's errors unwind through the bridge, and nothing does through the rest.
NO_UNWINDING := $(if $(IS_WINDOWS),,-fno-asynchronous-unwind-tables -fno-unwind-tables)
OBJECTS := $(SOURCES:%.c=$(OUT)/%.o)
LIBRARY := $(OUT)/libtvm_runtime.a
MODULE := $(if $(HAS_LUA),$(OUT)/tvm/runtime.$(if $(IS_WINDOWS),dll,so))
DEVICE_OBJECTS := $(DEVICE_SOURCES:%.c=$(OUT)/%.o)
DEVICE_LIBRARY := $(OUT)/libtvm_device.a
GPU_MODULE := $(if $(HAS_LUA),$(OUT)/tvm/gpu_$(notdir $(MODULE)))
SERVER := $(OUT)/tvm-server$(if $(IS_WINDOWS),.exe)
SERVER_OBJECTS := $(patsubst %.c,$(OUT)/%.o,$(sort $(shell find csrc/server -name '*.c')))
# -rdynamic: the libraries that it loads register their functions with its runtime.
SERVER_FLAGS := $(if $(STATIC)$(IS_WINDOWS),-static,-rdynamic)

step = $(if $(V),,@printf '  %-7s%s\n' $(1);) mkdir -p $(@D);
quote = '$(subst ','\'',$(1))'

all: $(LIBRARY) $(DEVICE_LIBRARY) $(MODULE) $(GPU_MODULE) $(SERVER)
	@:

# The file changes only when the commands or the list of files do, and then all is built again.
$(OUT)/commands: export COMMANDS = $(COMPILE) $(LDFLAGS) $(LUA_LIBS) $(SOURCES) $(FOR_SIZE) \
	$(NO_UNWINDING) $(SERVER_FLAGS) $(DEVICE_SOURCES)
$(OUT)/commands: FORCE
	@mkdir -p $(@D); echo "$$COMMANDS" | cmp -s - $@ || echo "$$COMMANDS" > $@

$(OUT)/%.o: %.c $(OUT)/commands
	$(call step,cc $<) $(COMPILE) $(if $(filter $(HOT),$<),,$(FOR_SIZE)) \
		$(if $(filter csrc/runtime/% csrc/device/%,$<),$(NO_UNWINDING)) -MMD -MP -c $< -o $@

$(OUT)/sources.inc: rocks/runtime/embed $(sort $(wildcard lua/tvm/runtime/*.lua))
	$(call step,write $@) $^ > $@

$(OUT)/rocks/runtime/open.o: $(OUT)/sources.inc

$(LIBRARY): $(OBJECTS)
$(DEVICE_LIBRARY): $(DEVICE_OBJECTS)
$(LIBRARY) $(DEVICE_LIBRARY):
	$(call step,ar $@) rm -f $@; $(AR) rcs $@ $^

# The module takes from the library what Lua needs, and exports only its entry.
$(MODULE): $(OUT)/rocks/runtime/open.o $(LIBRARY)
$(GPU_MODULE): $(OUT)/rocks/runtime/open_gpu.o $(DEVICE_LIBRARY) $(LIBRARY)
$(MODULE) $(GPU_MODULE):
	$(call step,link $@) $(CC) -shared -Wl,--exclude-libs,ALL $(MODULE_FLAGS) $(CFLAGS) $(LDFLAGS) \
		$^ $(LUA_LIBS) $(SYSTEM_LIBS) -o $@

$(SERVER_OBJECTS): COMPILE += $(if $(STATIC),-DTVM_STATIC_SERVER)

$(SERVER): $(SERVER_OBJECTS) \
		$(filter $(OUT)/csrc/runtime/% $(OUT)/csrc/device/%,$(OBJECTS) $(DEVICE_OBJECTS))
	$(call step,link $@) $(CC) $(SERVER_FLAGS) $(CFLAGS) $(LDFLAGS) $^ $(SYSTEM_LIBS) -o $@

LIBDIR ?= $(PREFIX)/lib/lua/$(if $(filter luajit,$(LUA)),5.1,5.4)

install-module: $(MODULE) $(GPU_MODULE)
	install -D -t $(call quote,$(DESTDIR)$(LIBDIR)/tvm) $^

install: export PREFIX := $(PREFIX)
install: $(LIBRARY) $(DEVICE_LIBRARY) $(SERVER) $(if $(HAS_LUA),install-module)
	install -D -t $(call quote,$(DESTDIR)$(PREFIX)/bin) $(SERVER)
	install -D -m 644 -t $(call quote,$(DESTDIR)$(PREFIX)/include/tvm) csrc/include/tvm/*.h
	install -D -m 644 -t $(call quote,$(DESTDIR)$(PREFIX)/lib) $(LIBRARY) $(DEVICE_LIBRARY)
	@{ printf 'prefix=%s\n' "$$PREFIX" | sed 's/[ "'\'']/\\&/g'; \
		sed 's/@LIBS@/$(SYSTEM_LIBS)/' rocks/runtime/tvm-runtime.pc.in; } > $(OUT)/tvm-runtime.pc
	install -D -m 644 -t $(call quote,$(DESTDIR)$(PREFIX)/lib/pkgconfig) $(OUT)/tvm-runtime.pc \
		rocks/runtime/tvm-device.pc

-include $(OBJECTS:.o=.d) $(DEVICE_OBJECTS:.o=.d) $(SERVER_OBJECTS:.o=.d)
.DELETE_ON_ERROR:
.PHONY: all install install-module FORCE
