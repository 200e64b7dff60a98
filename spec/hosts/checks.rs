//! The crate, used from outside on the files of exports.lua.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Debug;
use std::time::Duration;
use std::{fs, thread};
use tvm_runtime::{
    Arg, Bf16, Dimension, Element, Error, Kernel, Model, Result, Tensor, View, ViewMut, F16,
};

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.with(|count| count.set(count.get() + 1));
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        System.dealloc(memory, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn load(name: &str) -> Result<Model> {
    unsafe { Model::load(format!("{name}.so")) }
}

fn load_kernel(name: &str) -> Result<Kernel> {
    unsafe { Kernel::load(format!("{name}.so")) }
}

fn floats(path: &str) -> Vec<f32> {
    let bytes = fs::read(path).unwrap();
    bytes.chunks(4).map(|four| f32::from_le_bytes(four.try_into().unwrap())).collect()
}

fn list<T: Element>(elements: &[T]) -> View<'_> {
    View::new(elements, &[elements.len()]).unwrap()
}

fn run<T: Element>(model: &mut Model, input: View<'_>) -> Result<Vec<T>> {
    Ok(model.run(&[input])?[0].as_slice()?.to_vec())
}

#[track_caller]
fn fails<T: Debug>(cause: &str, result: Result<T>) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[track_caller]
fn assert_near(got: &[f32], expected: &[f32]) {
    assert_eq!(got.len(), expected.len());
    assert!(got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{got:?}");
}

#[test]
fn reads_digits_in_batches_of_any_size() -> Result<()> {
    let (pixels, expected) = (floats("pixels.f32"), floats("probabilities.f32"));
    let mut model = load("digits")?;
    for batch in [10, 1, 0, 7] {
        let input = [View::new(&pixels[..batch * 256], &[batch, 256])?];
        assert_eq!(model.output_shapes(&input)?, [[batch, 10]]);
        let outputs = model.run(&input)?;
        assert_eq!(outputs[0].shape(), [batch, 10]);
        assert_near(outputs[0].as_slice()?, &expected[..batch * 10]);

        let mut own = vec![-1.0f32; batch * 10 + 2];
        model.run_into(&input, &mut [ViewMut::new(&mut own[1..=batch * 10], &[batch, 10])?])?;
        assert_near(&own[1..=batch * 10], &expected[..batch * 10]);
        assert_eq!([own[0], own[batch * 10 + 1]], [-1.0, -1.0]);
    }
    Ok(())
}

#[test]
fn describes_inputs_and_outputs() -> Result<()> {
    let model = load("digits")?;
    let (input, output) = (&model.inputs()[0], &model.outputs()[0]);
    assert_eq!([&input.name, &output.name], ["pixels", "probabilities"]);
    assert_eq!(input.shape, [Dimension::Open("batch".into()), Dimension::Fixed(256)]);
    assert_eq!((input.dtype, input.scale, output.is_sized_by_run), (f32::DTYPE, 0.0, false));
    let model = load("scaled")?;
    assert_eq!((model.inputs()[0].scale, model.inputs()[0].zero_point), (0.25, -3));
    assert_eq!(load("where")?.inputs()[0].name, "größe𝑥");
    Ok(())
}

#[test]
fn passes_every_dtype() -> Result<()> {
    let mut model = load("reverse")?;
    macro_rules! check {
        ($([$first:expr, $second:expr]),*) => {
            let outputs = model.run(&[$(list(&[$first, $second])),*])?;
            let mut each = outputs.iter().zip(model.inputs());
            $(
                let (output, input) = each.next().unwrap();
                assert_eq!(output.dtype().to_string(), input.name);
                assert_eq!([$second, $first].as_slice(), as_like(output, $first)?);
            )*
        };
    }
    fn as_like<T: Element>(tensor: &Tensor, _: T) -> Result<&[T]> {
        tensor.as_slice()
    }
    check! {
        [i8::MIN, 1], [i16::MIN, 1], [i32::MIN, 1], [i64::MIN, 1], [u8::MAX, 1], [u16::MAX, 1],
        [u32::MAX, 1], [u64::MAX, 1], [F16(0x3c00), F16(0xc000)], [0.5f32, 1.0], [0.1f64, 1.0],
        [Bf16(0x3f80), Bf16(0xc000)], [true, false]
    }
    Ok(())
}

#[test]
fn keeps_saves_and_forgets_state() -> Result<()> {
    let (mut model, x) = (load("ordner ü 𝑥/summe")?, list(&[1.0f32, 2.0]));
    assert_eq!(run::<f32>(&mut model, x)?, [2.0, 4.0]);
    let saved = model.state()?;
    assert_eq!(run::<f32>(&mut model, x)?, [4.0, 8.0]);
    assert_eq!(run::<f32>(&mut model.try_clone()?, x)?, [2.0, 4.0]);
    model.set_state(&saved)?;
    fails("it is damaged", model.set_state(&saved[..saved.len() - 1]));
    fails("not what get_state gave", model.set_state(&[]));
    fails("must have shape", model.run(&[list(&[1.0f32])]));
    assert_eq!(run::<f32>(&mut model, x)?, [4.0, 8.0]);
    model.set_state(&fs::read("lua.state").unwrap())?;
    assert_eq!(run::<f32>(&mut model, x)?, [22.0, 44.0]);
    model.reset()?;
    assert_eq!(run::<f32>(&mut model, list(&[5.0f32]))?, [10.0]);
    Ok(())
}

#[test]
fn repeats_random_numbers_from_a_seed() -> Result<()> {
    let mut model = load("noise")?;
    let mut draw = |seed| model.seed(seed).and_then(|_| run::<f32>(&mut model, list(&[0.0f32; 4])));
    assert_eq!(draw(7)?, draw(7)?);
    assert_ne!(draw(7)?, draw(8)?);
    Ok(())
}

#[test]
fn gives_outputs_that_are_sized_by_the_run() -> Result<()> {
    let mut model = load("where")?;
    assert!(model.outputs()[0].is_sized_by_run);
    assert_eq!(run::<i64>(&mut model, list(&[false, true, true]))?, [1, 2]);
    assert_eq!(run::<i64>(&mut model, list(&[false]))?, []);

    let mut places = [-1i64; 3];
    let mut outputs = [ViewMut::new(&mut places, &[3, 1])?];
    model.run_into(&[list(&[false, false, true])], &mut outputs)?;
    assert_eq!(outputs[0].shape(), [1, 1]);
    fails("room for shape { 4, 1 }", model.run_into(&[list(&[true; 4])], &mut outputs));
    model.run_into(&[list(&[true, false, true])], &mut outputs)?;
    assert_eq!(outputs[0].shape(), [2, 1]);
    assert_eq!(places, [0, 2, -1]);

    let numbers = run::<f32>(&mut load("range")?, View::new(&[1000.0f32], &[])?)?;
    assert!(numbers.into_iter().eq((0..1000).map(|number| number as f32)));
    Ok(())
}

#[test]
fn outputs_outlive_their_model_and_feed_another() -> Result<()> {
    let mut model = load("total")?;
    let first = model.run(&[list(&[1.0f32; 100])])?.remove(0);
    model.run(&[list(&[9.0f32; 100])])?;
    drop(model);
    assert_eq!(run::<f32>(&mut load("total")?, first.view())?, [4.0; 100]);
    fails("has dtype float32, not float64", first.as_slice::<f64>());
    Ok(())
}

#[test]
fn a_forged_state_makes_no_invalid_bool() -> Result<()> {
    let bytes = |flags: &[bool]| unsafe { flags.as_ptr().cast::<[u8; 4]>().read() };
    let (mut model, forged) = (load("delay")?, fs::read("forged.state").unwrap());
    model.set_state(&forged)?;
    let new = bytes(model.run(&[list(&[false; 4])])?[0].as_slice()?);
    model.set_state(&forged)?;
    let mut own = [false; 4];
    model.run_into(&[list(&[false; 4])], &mut [ViewMut::new(&mut own, &[4])?])?;
    assert_eq!([new, bytes(&own)], [[0, 1, 1, 1]; 2]);
    Ok(())
}

#[test]
fn loads_bytes_and_other_weights() -> Result<()> {
    let x = list(&[1.0f32, 1.0]);
    let odd = [vec![0], fs::read("total.so").unwrap()].concat();
    let (code, weights) = (fs::read("apart.so").unwrap(), fs::read("twice.weights").unwrap());
    unsafe {
        assert_eq!(run::<f32>(&mut Model::load_bytes(&odd[1..])?, x)?, [2.0, 2.0]);
        assert_eq!(run::<f32>(&mut load("apart")?, x)?, [1.0, 10.0]);
        let mut model = Model::load_with_weights("apart.so", "twice.weights")?;
        assert_eq!(run::<f32>(&mut model, x)?, [2.0, 20.0]);
        let mut model = Model::load_bytes_with_weights(&code, &weights)?;
        assert_eq!(run::<f32>(&mut model, x)?, [2.0, 20.0]);
        fails("not a tvm module", Model::load_bytes(&[]));
        fails("damaged", Model::load_bytes(&odd[1..odd.len() / 2]));
    }
    fails("cannot load 'absent.so'", load("absent"));
    fails("has a NUL", load("total.so\0"));
    fails("holds a kernel", load("scale"));
    fails("holds a model", load_kernel("total"));
    fails("is not a plain tensor", load("sequence"));
    Ok(())
}

#[test]
fn refuses_wrong_arguments() -> Result<()> {
    fails("shape [2, 2] does not fit 3 elements", View::new(&[0u8; 3], &[2, 2]));
    fails("does not fit 0 elements", View::<'_>::new::<u8>(&[], &[1 << 32, 1 << 32]));
    fails("0 to 16 axes, not 17", ViewMut::new(&mut [0u8], &[1; 17]));
    let (mut model, pixels) = (load("digits")?, [0.0f32; 256]);
    let input = View::new(&pixels, &[1, 256])?;
    fails("inputs: it takes 1, got 0", model.run(&[]));
    fails("inputs: it takes 1, got 2", model.output_shapes(&[input, input]));
    fails("outputs: it takes 1, got 0", model.run_into(&[input], &mut []));
    fails("must have dtype float32, got uint8", model.run(&[View::new(&[0u8; 256], &[1, 256])?]));
    fails("negative extent", model.run(&[View::new::<f32>(&[], &[0, usize::MAX])?]));
    let mut short = [0.0f32; 9];
    fails("must have shape", model.run_into(&[input], &mut [ViewMut::new(&mut short, &[1, 9])?]));
    assert_eq!(model.run(&[input])?[0].shape(), [1, 10]);
    Ok(())
}

#[test]
fn calls_kernels() -> Result<()> {
    let mut scale = unsafe { Kernel::load_bytes(&fs::read("scale.so").unwrap()) }?.try_clone()?;
    let roles: Vec<_> = scale.params().iter().map(|p| (p.is_scalar, p.is_written)).collect();
    assert_eq!(roles, [(false, false), (true, false), (false, true)]);
    let (a, mut b) = (View::new(&[1.0f32, 2.0, 3.0], &[1, 3])?, [0.0f32; 3]);
    scale.call(&mut [Arg::In(a), Arg::Float(0.5), Arg::Out(ViewMut::new(&mut b, &[1, 3])?)])?;
    assert_eq!(b, [0.5, 1.0, 1.5]);
    fails("'B' is written", scale.call(&mut [Arg::In(a), Arg::Float(1.0), Arg::In(a)]));
    fails("arguments: it takes 3, got 0", scale.call(&mut []));
    let out = Arg::Out(ViewMut::new(&mut b, &[1, 3])?);
    fails("must be a tensor", scale.call(&mut [Arg::Int(1), Arg::Float(1.0), out]));

    let (mut bump, mut counts, mut total) = (load_kernel("bump")?, [1i64, 2], [0i64]);
    for is_on in [true, false] {
        let (counts, total) = (ViewMut::new(&mut counts, &[2])?, ViewMut::new(&mut total, &[])?);
        bump.call(&mut [Arg::Out(counts), Arg::Int(-5), Arg::Bool(is_on), Arg::Out(total)])?;
    }
    assert_eq!((counts, total), ([-4, -3], [-7]));
    Ok(())
}

#[test]
fn runs_clones_on_several_threads() -> Result<()> {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Model, Kernel, Tensor, View<'_>, ViewMut<'_>, Error)>();
    tvm_runtime::set_threads(2)?;
    tvm_runtime::set_spin(Duration::ZERO)?;
    fails("from 1 to 256", tvm_runtime::set_threads(0));
    assert_eq!(tvm_runtime::threads()?, 2);

    let (pixels, expected) = (floats("pixels.f32"), floats("probabilities.f32"));
    let model = load("digits")?;
    let work = |batch: usize| -> Result<()> {
        let (mut own, input) = (model.try_clone()?, &pixels[..batch * 256]);
        for _ in 0..50 {
            let got = run::<f32>(&mut own, View::new(input, &[batch, 256])?)?;
            assert_near(&got, &expected[..batch * 10]);
            fails(&format!("got {{ {} }}", batch * 256), own.run(&[list(input)]));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [1, 4, 10].map(|batch| scope.spawn(move || work(batch)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn a_run_into_slices_allocates_nothing() -> Result<()> {
    let (mut model, mut y) = (load("total")?, [0.0f32]);
    let before = ALLOCATIONS.with(Cell::get);
    model.run_into(&[list(&[3.0f32])], &mut [ViewMut::new(&mut y, &[1])?])?;
    assert_eq!((ALLOCATIONS.with(Cell::get), y), (before, [6.0]));
    Ok(())
}
