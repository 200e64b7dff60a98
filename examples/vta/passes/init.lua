-- The passes that turn a schedule's loops into calls of the driver, in their order.

local LiftAttrScope = require("vta.passes.lift_attr_scope")
local notes = require("vta.passes.notes")

return {
  (require("vta.passes.place_buffers")),
  (require("vta.passes.inject_alu")),
  (require("vta.passes.inject_copy_intrin")),
  (require("vta.passes.lift_allocations")),
  LiftAttrScope(notes.MODULE),
  (require("vta.passes.coproc_sync")),
  (require("vta.passes.inject_virtual_thread")),
  (require("vta.passes.fold_micro_ops")),
  (require("vta.passes.assign_addresses")),
}
