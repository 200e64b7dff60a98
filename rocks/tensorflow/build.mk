# Builds the Python package tvm_tensorflow under $(OUT). `make tensorflow` runs this file from the
# top of the checkout, once it has built $(RUNTIME). `make lint` lacks TensorFlow's headers, so the
# target `tidy` here lints this folder.
#
#   PYTHON   one that has TensorFlow

OUT ?= build/tensorflow
RUNTIME ?= build/runtime-none/libtvm_runtime.a
PYTHON ?= python3
CFLAGS ?= -O2

# Found, not imported, which takes seconds.
TENSORFLOW := $(shell '$(PYTHON)' -c 'import importlib.util as u; \
	spec = u.find_spec("tensorflow"); print(spec.submodule_search_locations[0] if spec else "")')
$(if $(TENSORFLOW),,$(error $(PYTHON) has no TensorFlow: install it, or name another in PYTHON))

SOURCES := $(wildcard rocks/tensorflow/*.c)
FLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra -Icsrc/include -isystem '$(TENSORFLOW)/include'
PACKAGE := $(OUT)/tvm_tensorflow

# Always made afresh: it takes a second, and PYTHON may be another than last time.
all:
	install -D -m 644 -t $(PACKAGE) rocks/tensorflow/__init__.py
	$(CC) $(FLAGS) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -shared \
		-Wl,--exclude-libs,ALL,--gc-sections,-z,nodelete,-z,defs $(LDFLAGS) $(SOURCES) $(RUNTIME) \
		'$(TENSORFLOW)/libtensorflow_framework.so.2' -pthread -ldl -lm -o $(PACKAGE)/operators.so

tidy:
	clang-tidy --quiet $(SOURCES) -- $(FLAGS)

.PHONY: all tidy
