-- BERT's uncased WordPiece tokeniser: text becomes the ids of the longest pieces in a vocabulary.
--
-- Lua has no Unicode tables. So case and accents are folded for Western and Central European
-- letters only, and a capital of another alphabet makes its word unknown. Text such as "[SEP]" is
-- only text.

local wordpiece = {}

local LONGEST_WORD = 100

-- U+00C0 to U+017F, in lower case and without accents.
local FIRST_FOLDED, LAST_FOLDED = 0xC0, 0x17F
local FOLDED = "aaaaaaæceeeeiiiiðnooooo×øuuuuyþßaaaaaaæceeeeiiiiðnooooo÷øuuuuyþy"
  .. "aaaaaaccccccccddđđeeeeeeeeeegggggggghhħħiiiiiiiiiıĳĳjjkkĸllllllŀ"
  .. "ŀłłnnnnnnŉŋŋooooooœœrrrrrrssssssssttttŧŧuuuuuuuuuuuuwwyyyzzzzzzſ"

-- Each list holds the first and the last code of its ranges.
local SPACES = { 9, 10, 13, 13, 32, 32, 0xA0, 0xA0, 0x2000, 0x200A, 0x2028, 0x2029, 0x202F, 0x202F,
  0x205F, 0x205F, 0x3000, 0x3000 }
-- Controls, combining accents, and invisible marks.
local DROPPED = { 0, 31, 0x7F, 0x9F, 0xAD, 0xAD, 0x300, 0x36F, 0x200B, 0x200F, 0x202A, 0x202E,
  0x2060, 0x2064, 0xFE00, 0xFE0F, 0xFEFF, 0xFEFF, 0xFFFD, 0xFFFD }
-- Punctuation and Chinese characters, which are each a word.
local ALONE = { 33, 47, 58, 64, 91, 96, 123, 126, 0xA1, 0xA1, 0xA7, 0xA7, 0xAB, 0xAB, 0xB6, 0xB7,
  0xBB, 0xBB, 0xBF, 0xBF, 0x2010, 0x2027, 0x2030, 0x2043, 0x3001, 0x3003, 0x3008, 0x3011,
  0x3400, 0x4DBF, 0x4E00, 0x9FFF, 0xFF01, 0xFF03, 0xFF0C, 0xFF0F, 0xFF1F, 0xFF1F }

local function is_in(ranges, code)
  for first = 1, #ranges, 2 do
    if code >= ranges[first] and code <= ranges[first + 1] then return true end
  end
  return false
end

local function fold(code)
  if code < FIRST_FOLDED or code > LAST_FOLDED then return utf8.char(code):lower() end
  return FOLDED:match(utf8.charpattern, utf8.offset(FOLDED, code - FIRST_FOLDED + 1))
end

-- Bytes that are not UTF-8 are dropped.
local function normalize(text)
  local parts = {}
  for character in text:gmatch(utf8.charpattern) do
    local code = utf8.len(character) == 1 and utf8.codepoint(character) or 0
    parts[#parts + 1] = is_in(SPACES, code) and " " or is_in(DROPPED, code) and ""
      or is_in(ALONE, code) and " " .. character .. " " or fold(code)
  end
  return table.concat(parts)
end

local function split(word, vocabulary)
  local ids, first = {}, 1
  if utf8.len(word) > LONGEST_WORD then return { vocabulary["[UNK]"] } end
  while first <= #word do
    local prefix, last = first > 1 and "##" or "", #word
    while last >= first and not vocabulary[prefix .. word:sub(first, last)] do last = last - 1 end
    if last < first then return { vocabulary["[UNK]"] } end
    ids[#ids + 1], first = vocabulary[prefix .. word:sub(first, last)], last + 1
  end
  return ids
end

---@param path string A vocab.txt, which has a piece on each line.
---@return fun(text: string, most: integer): integer[] tokenize The ids, with [CLS] and [SEP].
function wordpiece.load(path)
  local vocabulary, count = {}, 0
  for piece in io.lines(path) do vocabulary[piece], count = count, count + 1 end
  return function(text, most)
    local ids = { vocabulary["[CLS]"] }
    for word in normalize(text):gmatch("[^ ]+") do
      for _, id in ipairs(split(word, vocabulary)) do
        if #ids < most - 1 then ids[#ids + 1] = id end
      end
    end
    ids[#ids + 1] = vocabulary["[SEP]"]
    return ids
  end
end

return wordpiece
