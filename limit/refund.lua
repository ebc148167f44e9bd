-- Gives back part of a charge, or all of it.
--
-- Keys       each rule's state
-- Arguments  the units to give back, then each rule and the reading that the
--            charge left
-- Reply      1
-- Replay     gives back again, so it is never resent

local function call(units, ...)
  local args, charges = { ... }, {}
  for i, key in ipairs(keys) do
    local rule, reading = rule_of(args[2 * i - 1]), {}
    for number in string.gmatch(args[2 * i], '%d+') do
      reading[#reading + 1] = number + 0
    end
    -- Every key is checked before the first write. A quota may have moved on.
    local _, current = rule.algorithm.take(key, rule, 0, 0)
    charges[#charges + 1] = current and { key = key, rule = rule, reading = reading }
  end
  for _, charge in ipairs(charges) do
    charge.rule.algorithm.give(charge.key, charge.rule, units + 0, charge.reading)
  end
  return 1
end

return serve(open, call)
