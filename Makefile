# What can be done in a checkout; docs/install.md describes each target.
#
# The C rules are in csrc/build.mk, which a second make reads once the packages are there: this
# file must be readable on a machine that has nothing but make.

BUILD ?= build
JOBS ?= $(shell nproc)
SUITES ?= quick heavy sanitized

quote = '$(subst ','\'',$(1))'
ROOT := $(call quote,$(CURDIR))
absolute = $(call quote,$(if $(filter /%,$(1)),,$(CURDIR)/)$(1))
# The shell commands that make Lua and the `tvm` command find this checkout and the build in $(1).
environment = \
	export LUA_PATH_5_4=$(ROOT)'/lua/?.lua;'$(ROOT)'/lua/?/init.lua;;'; \
	export LUA_CPATH_5_4=$(call absolute,$(1)/lib/?.so;;); \
	export PATH=$(ROOT)/rocks/bin:$(call absolute,$(1)/bin):"$$PATH";
ENV = $(call environment,$(BUILD))
MAKE_C = $(MAKE) --no-print-directory -f csrc/build.mk $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

all:
	@rocks/setup --check build $(if $(LUA_INCDIR),,lua)
	+@$(MAKE_C) BUILD=$(BUILD)

run: setup-run all $(if $(MODEL),,$(BUILD)/digits.onnx)
	@$(ENV) BUILD=$(BUILD) lua5.4 examples/quickstart.lua $(if $(MODEL),$(call quote,$(value MODEL)))

$(BUILD)/digits.onnx: $(wildcard examples/digits/*.lua) | setup-run all
	@$(ENV) lua5.4 examples/digits/train.lua $@ && echo

test: setup-test all
	@$(ENV) spec/run $(BUILD) quick

test-all: setup-test-all all $(if $(filter sanitized,$(SUITES)),sanitized)
	@$(ENV) spec/run $(BUILD) $(SUITES)

stress: setup-test all
	@$(ENV) spec/run $(BUILD) stress

conformance: setup-conformance all
	@$(ENV) spec/run $(BUILD) conformance

sanitized:
	+@$(MAKE_C) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g'

fuzz: setup-fuzz all fuzzer
	@$(ENV) spec/fuzz/run $(BUILD) $(or $(SECONDS),900) $(TARGETS)

fuzzer:
	+@$(MAKE_C) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=address,undefined,fuzzer-no-link \
		CFLAGS='-O1 -g' $(BUILD)/fuzz/bin/fuzz

coverage: setup-test$(if $(filter heavy,$(SUITES)),-all)
	+@$(MAKE_C) BUILD=$(BUILD)/coverage CFLAGS='-O1 --coverage' libraries $(BUILD)/coverage/hook.so
	@$(call environment,$(BUILD)/coverage) \
		spec/coverage/run $(BUILD)/coverage $(filter-out sanitized,$(SUITES))

bench: setup-bench all
	@$(ENV) bench/run

lint: setup-lint
	@.ci/lint $(BUILD) $(CHECKS)

format: setup-format
	@git ls-files -z --cached --others --exclude-standard '*.[ch]' | xargs -0 clang-format -i

docs: setup-run all
	@$(ENV) lua5.4 docs/tools/update.lua

env:
	@printf '%s\n' $(call quote,$(ENV))

LUADIR ?= /usr/local/share/lua/5.4
LIBDIR ?= /usr/local/lib/lua/5.4
BINDIR ?= /usr/local/bin
destination = $(call quote,$(DESTDIR)$(1))

install: all
	@mkdir -p $(call destination,$(LUADIR))
	cp -R lua/tvm $(call destination,$(LUADIR))
	install -D -t $(call destination,$(LIBDIR)/tvm) $(BUILD)/lib/tvm/*.so
	install -D -t $(call destination,$(BINDIR)) rocks/bin/tvm $(BUILD)/bin/tvm-server

# The runtime alone needs no LLVM; rocks/runtime/build.mk lists the variables.
LUA ?= lua5.4
MAKE_RUNTIME = $(subst csrc/,rocks/runtime/,$(MAKE_C)) LUA=$(LUA) OUT=$(BUILD)/runtime-$(LUA)

runtime:
	+@$(MAKE_RUNTIME)

install-runtime:
	+@$(MAKE_RUNTIME) install

# The runtime for other languages. Cargo builds rocks/rust by itself.
java tensorflow: STATIC_RUNTIME = $(BUILD)/runtime-none/libtvm_runtime.a
java tensorflow: override LUA = none
java tensorflow:
	+@$(MAKE_RUNTIME) $(STATIC_RUNTIME)
	+@$(subst csrc/,rocks/$@/,$(MAKE_C)) OUT=$(BUILD)/$@ RUNTIME=$(STATIC_RUNTIME)

# A source rock of the last commit, and a rockspec that fetches from this clone.
rock: setup-rock
	@mkdir -p $(BUILD)/packed
	@lua5.4 rocks/locate.lua $(ROOT) < tvm-scm-1.rockspec > $(BUILD)/packed/tvm-scm-1.rockspec
	cd $(BUILD)/packed && luarocks --lua-version 5.4 pack tvm-scm-1.rockspec

clean:
	rm -rf $(BUILD)

# The groups of packages, as rocks/setup names them, that each target needs.
NEEDS_run = build lua
NEEDS_test = $(NEEDS_run) test
NEEDS_test-all = $(NEEDS_test) heavy packaging
NEEDS_conformance = $(NEEDS_test) heavy
NEEDS_fuzz = $(NEEDS_test) fuzz
NEEDS_rock = lua packaging
NEEDS_bench = $(NEEDS_run) bench
NEEDS_format = format
NEEDS_lint = $(NEEDS_run) format lint

setup: setup-run

setup-%:
	@rocks/setup $(NEEDS_$*)

# Each target's prerequisites are steps, in order. The second make is the parallel one.
.NOTPARALLEL:
.PHONY: runtime install-runtime java tensorflow conformance fuzz fuzzer coverage
.PHONY: all run test test-all stress sanitized bench lint format docs env install rock clean setup
