-- The prelude, in the text format.

return [[
type List[A] { Cons(A, List[A]), Nil }
type Option[A] { Some(A), None }
type Tree[A] { Rose(A, List[Tree[A] ]) }

// Functions

def @id(%x) { %x }
def @compose(%f, %g) { fn(%x) { %f(%g(%x)) } }
def @flip(%f) { fn(%b, %a) { %f(%a, %b) } }

def @iterate[A](%f: fn(A) -> A, %n: int32) -> fn(A) -> A {
  let %go = fn(%x: A, %left: int32) -> A { if (%left <= 0) { %x } else { %go(%f(%x), %left - 1) } };
  fn(%x) { %go(%x, %n) }
}

// Lists

def @hd(%xs) { match? (%xs) { Cons(%x, _) => %x } }
def @tl(%xs) { match? (%xs) { Cons(_, %rest) => %rest } }
def @nth(%xs, %n: int32) { if (%n == 0) { @hd(%xs) } else { @nth(@tl(%xs), %n - 1) } }

def @update(%xs, %n: int32, %v) {
  if (%n == 0) { Cons(%v, @tl(%xs)) } else { Cons(@hd(%xs), @update(@tl(%xs), %n - 1, %v)) }
}

def @foldl(%f, %acc, %xs) {
  match (%xs) { Cons(%x, %rest) => @foldl(%f, %f(%acc, %x), %rest), Nil => %acc }
}

def @rev(%xs) { @foldl(fn(%rest, %x) { Cons(%x, %rest) }, Nil, %xs) }
def @foldr(%f, %acc, %xs) { @foldl(@flip(%f), %acc, @rev(%xs)) }
def @foldr1(%f, %xs) { match? (@rev(%xs)) { Cons(%x, %rest) => @foldl(@flip(%f), %x, %rest) } }

def @fold_pairs(%f, %empty, %xs) {
  let %halve = fn(%rest) {
    match (%rest) { Cons(%a, Cons(%b, %others)) => Cons(%f(%a, %b), %halve(%others)), _ => %rest }
  };
  match (%xs) { Nil => %empty, Cons(%x, Nil) => %x, _ => @fold_pairs(%f, %empty, %halve(%xs)) }
}

def @map(%f, %xs) { @rev(@foldl(fn(%rest, %x) { Cons(%f(%x), %rest) }, Nil, %xs)) }
def @concat(%xs, %ys) { @foldr(fn(%x, %rest) { Cons(%x, %rest) }, %ys, %xs) }
def @length(%xs) { @foldl(fn(%count: int32, _) { %count + 1 }, 0, %xs) }
def @sum(%xs: List[int32]) { @foldl(fn(%total, %x) { %total + %x }, 0, %xs) }

def @filter(%keeps, %xs) {
  @rev(@foldl(fn(%rest, %x) { if (%keeps(%x)) { Cons(%x, %rest) } else { %rest } }, Nil, %xs))
}

def @zip(%xs, %ys) {
  match ((%xs, %ys)) {
    (Cons(%x, %x_rest), Cons(%y, %y_rest)) => Cons((%x, %y), @zip(%x_rest, %y_rest)),
    _ => Nil,
  }
}

def @map_accuml(%f, %init, %xs) {
  match (%xs) {
    Nil => (%init, Nil),
    Cons(%x, %rest) => match (%f(%init, %x)) {
      (%acc, %y) => match (@map_accuml(%f, %acc, %rest)) { (%last, %ys) => (%last, Cons(%y, %ys)) },
    },
  }
}

def @map_accumr(%f, %init, %xs) {
  match (@map_accuml(%f, %init, @rev(%xs))) { (%last, %ys) => (%last, @rev(%ys)) }
}

def @unfoldr(%f, %seed) {
  match (%f(%seed)) { Some((%next, %x)) => Cons(%x, @unfoldr(%f, %next)), None => Nil }
}

def @unfoldl(%f, %seed) { @rev(@unfoldr(%f, %seed)) }

// Trees

def @tmap(%f, %tree) {
  match (%tree) {
    Rose(%x, %children) => Rose(%f(%x), @map(fn(%child) { @tmap(%f, %child) }, %children)),
  }
}

def @size(%tree) { match (%tree) { Rose(_, %children) => 1 + @sum(@map(@size, %children)) } }

// Tensor arrays: lists whose places may be unwritten. Reading one of those fails the run.

def @tensor_array(%n: int32) { if (%n <= 0) { Nil } else { Cons(None, @tensor_array(%n - 1)) } }
def @tensor_array_write(%array, %n: int32, %x) { @update(%array, %n, Some(%x)) }
def @tensor_array_read(%array, %n: int32) { match? (@nth(%array, %n)) { Some(%x) => %x } }
def @tensor_array_values(%array) { @map(fn(%place) { match? (%place) { Some(%x) => %x } }, %array) }

def @tensor_array_scatter(%array, %indices: Tensor[(?,), int32], %values) {
  @foldl(fn(%state: (_, int32), %x) {
    (@tensor_array_write(%state.0, take(%indices, %state.1), %x), %state.1 + 1)
  }, (%array, 0), @tensor_array_values(%values)).0
}
]]
