# What the benchmarks need besides the library: the peers, which stay outside the checkout, and
# the Lua modules that call them. Each target is asked for when it is first needed, from the
# checkout's root.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tvm-bench
ONNXRUNTIME := $(CACHE)/onnxruntime
ONNXRUNTIME_LIBRARY := $(ONNXRUNTIME)/lib/libonnxruntime.so
PYTHON := $(CACHE)/python
OPENVINO := $(CACHE)/openvino/package
LITERT_VERSION := 2.4.1
LITERT := $(CACHE)/ai_edge_litert/package
HALIDE := $(CACHE)/halide/package
PIPELINES := $(CACHE)/halide/pipelines-$(firstword $(shell cksum bench/peers/pipelines.py))
STATIC_RUNTIME := build/runtime-none/libtvm_runtime.a
CLANG_TIDY ?= clang-tidy

INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4 openblas)) \
	-isystem $(ONNXRUNTIME)/include/onnxruntime/core/session -isystem $(HALIDE)/include \
	-isystem $(OPENVINO)/include
# The peak is measured with `a * b + c`, which ISO C would not fuse.
FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -O2 -ffp-contract=fast -fPIC -pthread $(INCLUDES) \
	-DLITERT_VERSION='"$(LITERT_VERSION)"'

vpath %.c bench bench/peers
build/bench/%.so: %.c bench/Makefile
	mkdir -p $(@D)
	$(CC) $(FLAGS) -shared -Wl,-z,nodelete $< $(LIBRARIES) -o $@

build/bench/plain_c.so: LIBRARIES = -lm
build/bench/openblas.so build/bench/plain_c.so: FLAGS += -O3 -march=native
build/bench/openblas.so: LIBRARIES = $(shell pkg-config --libs openblas)
build/bench/onnxruntime.so: LIBRARIES = $(ONNXRUNTIME_LIBRARY) -Wl,-rpath,$(ONNXRUNTIME)/lib
build/bench/onnxruntime.so: $(ONNXRUNTIME_LIBRARY)

build/bench/first_result: first_result.c FORCE
	mkdir -p $(@D)
	$(MAKE) -f rocks/runtime/build.mk LUA=none OUT=build/runtime-none >/dev/null
	[ $@ -nt $< ] && [ $@ -nt $(STATIC_RUNTIME) ] || \
		$(CC) $(FLAGS) -Icsrc/include $< $(STATIC_RUNTIME) -ldl -lm -o $@

build/bench/first_result_onnxruntime: first_result.c $(ONNXRUNTIME_LIBRARY)
	mkdir -p $(@D)
	$(CC) $(FLAGS) -DONNXRUNTIME $^ -Wl,-rpath,$(ONNXRUNTIME)/lib -o $@

$(ONNXRUNTIME_LIBRARY):
	echo "Installing conda-forge's ONNX Runtime in $(ONNXRUNTIME), with micromamba"
	micromamba create -y -q -p $(ONNXRUNTIME) -c conda-forge 'onnxruntime-cpp=*=*cpu'

build/bench/openvino.so: LIBRARIES = $(OPENVINO)/libs/libopenvino_c.so* -Wl,-rpath,$(OPENVINO)/libs
build/bench/openvino.so: $(OPENVINO)
build/bench/halide.so: $(HALIDE)

build/bench/litert.so: LIBRARIES = $(LITERT)/libLiteRt.so -Wl,-rpath,$(LITERT)
build/bench/litert.so: $(LITERT)
$(LITERT): PIN = ==$(LITERT_VERSION)

build/bench/onnx build/bench/ai_edge_litert: build/bench/%: | $(CACHE)/%/package
	mkdir -p $(@D)
	ln -sfn $(CACHE)/$* $@

build/bench/torch: | $(CACHE)/torch/package
	mkdir -p $(@D)
	$(CACHE)/torch/bin/pip install -q numpy
	ln -sfn $(CACHE)/torch $@

# A peer from PyPI has a virtual environment, and in it a link to the package's folder.
$(CACHE)/%/package:
	echo "Installing PyPI's $* in $(@D), with pip"
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q $*$(PIN)
	ln -s $(@D)/lib/python*/site-packages/$* $@

build/bench/halide/%: $(PIPELINES)/%
	mkdir -p $(@D)
	ln -sfn $< $@

.PRECIOUS: $(PIPELINES)/%
$(PIPELINES)/%: | $(HALIDE)
	echo "Scheduling $* with Halide"
	mkdir -p $(@D)
	partial=$$(mktemp -d $@.XXXXXX) && \
		$(CACHE)/halide/bin/python bench/peers/pipelines.py $* $$partial && mv $$partial $@

build/bench/operators/cases.json: $(wildcard bench/networks/operator*.py) | $(CACHE)/onnx/package
	$(CACHE)/onnx/bin/python -B bench/networks/operators.py $(@D)

.PRECIOUS: $(CACHE)/formats/%
build/bench/formats/%: $(CACHE)/formats/%
	mkdir -p $(@D)
	ln -sfn $< $@

$(CACHE)/formats/pytorch:
	$(call with_pytorch,formats.py)

$(CACHE)/formats/others:
	$(call with_pytorch,other_formats.py,coremltools==9.0)

$(CACHE)/formats/keras:
	echo "Saving $@, with TensorFlow in $(CACHE)/tensorflow"
	python3 -m venv $(CACHE)/tensorflow
	$(CACHE)/tensorflow/bin/pip install -q tensorflow==2.22.1 keras==3.16.0 tf_keras==2.22.0
	$(CACHE)/tensorflow/bin/pip install -q --no-deps tf2onnx==1.17.0 onnx==1.24.0
	$(CACHE)/tensorflow/bin/python bench/networks/keras_formats.py $@.partial
	mv $@.partial $@

build/bench/%.onnx: $(CACHE)/%.onnx
	mkdir -p $(@D)
	ln -sf $< $@

$(CACHE)/resnet18.onnx $(CACHE)/resnet50.onnx: $(CACHE)/%.onnx:
	$(call with_pytorch,resnet.py $*.a1_in1k)

$(CACHE)/minilm.onnx $(CACHE)/vit.onnx $(CACHE)/distilgpt2.onnx: $(CACHE)/%.onnx:
	$(call with_pytorch,transformer.py $*)

.PRECIOUS: $(CACHE)/architectures/%.onnx
$(CACHE)/architectures/%.onnx:
	mkdir -p $(@D)
	$(call with_pytorch,architectures.py $*)

$(CACHE)/resnet50_int8.onnx: WAY = static
$(CACHE)/minilm_int8.onnx: WAY = dynamic
$(CACHE)/resnet50_int8.onnx $(CACHE)/minilm_int8.onnx: $(CACHE)/%_int8.onnx: $(CACHE)/%.onnx \
		| $(CACHE)/onnx/package
	echo "Quantising $*, with PyPI's onnxruntime"
	$(CACHE)/onnx/bin/pip install -q onnxruntime
	$(CACHE)/onnx/bin/python bench/networks/quantize.py $(WAY) $< $@.partial
	mv $@.partial $@

define with_pytorch
	echo "Exporting $@, with PyTorch in $(PYTHON)"
	python3 -m venv $(PYTHON)
	$(PYTHON)/bin/pip install -q torch timm onnx onnxscript transformers==4.49.0 $(2)
	$(PYTHON)/bin/python bench/networks/$(1) $@.partial
	mv $@.partial $@
endef

.PRECIOUS: $(CACHE)/%.onnx
$(CACHE)/%.onnx: | $(CACHE)/onnx/package
	echo "Filling the onnx package's light $* with random weights"
	$(CACHE)/onnx/bin/python bench/networks/light.py $* $@.partial
	mv $@.partial $@

# `make lint` leaves out the sources that need the peers' headers.
.PHONY: tidy FORCE
tidy: $(ONNXRUNTIME_LIBRARY) $(OPENVINO) $(HALIDE)
	$(CLANG_TIDY) --quiet $(wildcard bench/peers/*.c) -- $(FLAGS) -Icsrc/include
