---Deletes a row 90 days after its timestamp `created`, unless it is `on_hold`.

---@param context lamina.policy.Context
return function(context)
  return { created = { lt = context.now - 90 * 24 * 60 * 60 }, on_hold = false }
end
