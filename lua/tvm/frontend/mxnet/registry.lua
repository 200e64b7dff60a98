-- The table that each family of MXNet's operators adds its translations to.

local declarations = require("tvm.frontend.common.declarations")

local translations, define = declarations.new()

return {
  translations = translations,
  define = define,
  ---An attribute's values, to follow its default.
  DTYPES = "|float16|float32|float64|int8|uint8|int32|int64|bool ",
}
