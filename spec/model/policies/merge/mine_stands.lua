return function(_, mine)
  return mine
end
