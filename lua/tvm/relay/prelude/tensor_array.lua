-- The functions on tensor arrays that depend on their element's type, in the text format.
-- ELEMENT is that type, STACKED has one more axis, and JOINED has an unknown first extent.
-- UNSTACKED and UNJOINED are the empty values of those two types.

local ANY_RANK = [[
def @PREFIX_stack(%array: List[Option[ELEMENT] ]) -> STACKED {
  @fold_pairs(fn(%a: STACKED, %b: STACKED) -> STACKED { concatenate(%a, %b, axis=0) }, UNSTACKED,
    @map(fn(%x: ELEMENT) -> STACKED { expand_dims(%x, axis=0) }, @tensor_array_values(%array)))
}

def @PREFIX_rows(%stacked: Tensor[(rows, EXTENTS), DTYPE]) -> int32 {
  cast(dims(values=[rows], shape=[]), dtype="int32")
}

def @PREFIX_unstack(%stacked: STACKED) -> List[Option[ELEMENT] ] {
  let %go = fn(%count: int32, %rest: List[Option[ELEMENT] ]) -> List[Option[ELEMENT] ] {
    if (%count == 0) { %rest } else {
      %go(%count - 1, Cons(Some(take(%stacked, %count - 1, axis=0)), %rest))
    }
  };
  %go(@PREFIX_rows(%stacked), Nil)
}

def @PREFIX_gather(%array: List[Option[ELEMENT] ], %indices: Tensor[(count,), int32]) -> STACKED {
  let %go = fn(%left: int32, %rest: List[Option[ELEMENT] ]) -> List[Option[ELEMENT] ] {
    if (%left == 0) { %rest } else {
      %go(%left - 1, Cons(Some(@tensor_array_read(%array, take(%indices, %left - 1))), %rest))
    }
  };
  @PREFIX_stack(%go(cast(dims(values=[count], shape=[]), dtype="int32"), Nil))
}
]]

local WITH_AXES = [[
def @PREFIX_concat(%array: List[Option[JOINED] ]) -> JOINED {
  @fold_pairs(fn(%a: JOINED, %b: JOINED) -> JOINED { concatenate(%a, %b, axis=0) }, UNJOINED,
    @tensor_array_values(%array))
}

def @PREFIX_slice(%x: JOINED, %start: int32, %length: int32) -> JOINED {
  take(%x, %start + @PREFIX_range(%length), axis=0)
}

def @PREFIX_range(%length: int32) {
  size length = element(cast(%length, dtype="int64"), 0, name="length");
  arange(stop=length, dtype="int32")
}

def @PREFIX_split(%x: JOINED, %lengths: Tensor[(count,), int32]) -> List[Option[JOINED] ] {
  let %go = fn(%n: int32, %start: int32) -> List[Option[JOINED] ] {
    if (%n == cast(dims(values=[count], shape=[]), dtype="int32")) { Nil } else {
      let %length = take(%lengths, %n);
      Cons(Some(@PREFIX_slice(%x, %start, %length)), %go(%n + 1, %start + %length))
    }
  };
  %go(0, 0)
}
]]

return { any_rank = ANY_RANK, with_axes = WITH_AXES }
