-- Errors through C frames, and coroutines, which yield by longjmp.
local function spin(turns)
  local sum = 0
  for i = 1, turns do sum = sum + i % 7 end
  return sum
end

local function nested(depth, body)
  if depth == 0 then return body() end
  string.gsub("x", ".", function() nested(depth - 1, body) end)
end

for turn = 1, 100 do
  nested(turn % 3, function()
    pcall(nested, turn % 4, function() error("on purpose") end)
    spin(200)
    if turn % 25 == 0 then os.getenv("WITNESS") end
  end)
end

local function numbers()
  for i = 1, 100 do pcall(coroutine.yield, spin(i)) end
end

for value in coroutine.wrap(function()
  for number in coroutine.wrap(numbers) do coroutine.yield(number + spin(100)) end
  os.getenv("WITNESS")
end) do spin(value) end
