-- The page of `tvm inspect --html`: totals, the graph, a table of kernels, and one node's details.

local assets = require("tvm.cli.report.assets")
local console = require("tvm.cli.console")
local html = require("tvm.cli.report.html")
local lists = require("tvm.runtime.lists")
local picture = require("tvm.cli.report.picture")
local timer = require("tvm.runtime.timer")

local fill = html.fill

local function percent(fraction) return ("%.0f%%"):format(100 * fraction) end

local function of_limit(node)
  return node.limit and node.seconds > 0 and node.limit / node.seconds
end

local function cell(number, format)
  return fill('<td class="number" data-key="$">$</td>', number or -1, number and format(number))
end

local function bar(fraction, class)
  return fill('<td class="bar $" data-key="$"><i style="width:$"></i><span>$</span></td>', class,
    fraction or -1, percent(math.min(fraction or 0, 1)), fraction and percent(fraction))
end

local function row(node, total)
  return fill('<tr data-id="$">$</tr>\n', node.id, {
    cell(node.id, tostring),
    fill('<td title="$">$</td>', node.title, node.label or node.title),
    fill('<td class="source"><bdi>$</bdi></td>', node.name),
    fill("<td>$</td>", table.concat(node.shapes, ", ")),
    cell(node.seconds, timer.format),
    bar(node.seconds and total > 0 and node.seconds / total, "share"),
    cell(node.limit, timer.format),
    bar(of_limit(node), "limit"),
    cell(node.multiply_adds, console.scaled),
    cell(node.bytes, console.bytes),
  })
end

local function fact(label, value)
  return value and fill("<dt>$</dt><dd>$</dd>", label, value) or ""
end

local function lines(list)
  return list and list[1] and lists.map(list, function(line) return fill("<div>$</div>", line) end)
end

local function time_text(node)
  if node.kind == "view" then return "none: it shares the memory of its neighbours" end
  if not node.seconds then return node.kind == "kernel" and "it did not run with these inputs" end
  local text = timer.format(node.seconds)
    .. (node.is_repeated and ", for all the loop's trips" or "")
  if not of_limit(node) then return text end
  return ("%s; %s alone would take %s, which is %s of that"):format(text, node.bound,
    timer.format(node.limit), percent(of_limit(node)))
end

local function links(nodes)
  return nodes[1] and lists.map(nodes, function(node)
    return fill('<a data-id="$">#$ $</a> ', node.id, node.id, node.label or node.title)
  end)
end

local function details(node)
  local members = lists.map(node.members or {}, function(member)
    return fill("<b>$</b> $", member.op, member.attrs)
  end)
  local bodies = lists.map(node.bodies or {}, function(scope)
    return fill('<a href="#scope$-1">show</a> ', scope)
  end)
  local memory = node.bytes and ("%s moved; its weights take %s, and its results %s"):format(
    console.bytes(node.bytes), console.bytes(node.weight_bytes), console.bytes(node.result_bytes))
  return fill('<template id="node$" data-loops="$"><h2>#$ $</h2><dl>$</dl></template>\n', node.id,
    node.kind == "kernel" and node.loops, node.id, node.title, {
      fact("Name", node.name ~= "" and node.name),
      fact("Fused", lines(members)),
      fact("Reads", links(node.sources)),
      fact("Read by", links(node.users)),
      fact("Operands", lines(node.operands)),
      fact("Results", lines(node.shapes)),
      fact("Memory", memory),
      fact("Time", time_text(node)),
      fact("Bodies", bodies[1] and bodies),
    })
end

local function totals(survey, facts)
  local multiply_adds, least, taken = 0, 0, 0
  for _, node in ipairs(survey.nodes) do
    multiply_adds = multiply_adds + (node.limit and node.multiply_adds or 0)
    least, taken = least + (node.limit or 0), taken + (node.limit and node.seconds or 0)
  end
  local memory = facts.model.memory
  return lists.map({
    { timer.format(facts.seconds), "a run, on " .. console.count(facts.threads, "thread") },
    { percent(taken > 0 and least / taken or 0), "of the kernels' limits" },
    { console.scaled(multiply_adds), "multiply-adds" },
    { facts.model.step_count, "steps, of " .. console.count(facts.model.kernel_count, "kernel") },
    { console.bytes(memory.weights), "weights" },
    { console.bytes(memory.arena or 0), "arena" },
    { console.scaled(facts.peak) .. "FLOP/s", "peak, as measured" },
  }, function(card) return fill("<div><b>$</b>$</div>", card[1], card[2]) end)
end

local PAGE = [[<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>$</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>$</style></head><body>
<header><h1>$<small>$</small></h1><div id="totals">$</div></header>
<div id="strip" title="Each kernel's share of the time, in the order of a run">$</div>
<main><section id="left"><nav><button id="out" title="Zoom out">−</button>
<button id="in" title="Zoom in">+</button><button id="fit">Fit</button>
<span>Redder is slower. Drag to move.</span></nav>
<div id="graph"><svg width="0" height="0"><marker id="tip" viewBox="0 0 8 8" refX="8" refY="4"
  markerWidth="7" markerHeight="7" markerUnits="userSpaceOnUse" orient="auto">
<path d="M0 0L8 4L0 8z"/></marker></svg>$</div></section>
<section id="right"><nav>
<input id="filter" type="search" placeholder="Filter by operator, name or shape"></nav>
<div id="kernels"><table><thead><tr><th>#</th><th>Fused operators</th><th>Name</th><th>Result</th>
<th>Time</th><th>Share</th><th title="The least time for its arithmetic or its memory">Limit</th>
<th>Of limit</th><th>Mult-adds</th><th>Memory</th></tr></thead><tbody>$</tbody></table></div>
<div id="details"></div></section></main>
$$<script>$</script></body></html>
]]

---@param survey tvm.Survey
---@param facts { path: string, model: tvm.Model, seconds: number, threads: integer, peak: number }
---@return string
return function(survey, facts)
  local rows, strip, loops, inputs, slowest = {}, {}, {}, {}, 1e-12
  for _, node in ipairs(survey.nodes) do
    rows[#rows + 1] = node.members and row(node, survey.total)
    strip[#strip + 1] = node.seconds and fill('<i data-id="$" style="flex-grow:$" title="$"></i>',
      node.id, ("%.0f"):format(node.seconds * 1e9), node.title .. ", "
        .. timer.format(node.seconds))
    slowest = math.max(slowest, node.seconds or 0)
  end
  for _, node in ipairs(survey.scopes[1].nodes) do
    inputs[#inputs + 1] = node.kind == "input" and node.name .. ": " .. node.shapes[1] or nil
  end
  for number, text in ipairs(survey.loops) do
    loops[number] = fill('<template id="loops$"><pre>$</pre></template>\n', number, text)
  end
  return fill(PAGE, facts.path, html.raw(assets.style), facts.path:match("[^/]*/?[^/]*$"),
    table.concat(inputs, "; "),
    totals(survey, facts), strip, picture(survey, slowest), rows, lists.map(survey.nodes, details),
    loops, html.raw(assets.script)).text
end
