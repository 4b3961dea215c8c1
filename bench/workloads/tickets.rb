# Keeps many small objects live, groups them, and reads the groups back.
Ticket = Struct.new(:id, :title, :labels)

tickets = Array.new(300_000) { |id| Ticket.new(id, "ticket number #{id} " * 3, [id % 7, id % 11, id % 13, id]) }
by_owner = tickets.group_by { |ticket| ticket.id * 7919 % 50_021 }
puts(by_owner.sum { |_, owned| owned.sum { |ticket| ticket.title.size } })
