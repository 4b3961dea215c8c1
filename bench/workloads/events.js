// Keeps many small objects live, and sends them through JSON and back.
const events = Array.from({ length: 120000 }, (_, id) => ({ id, user: `user${(id * 7919) % 50021}`, tags: [id, id % 7] }));
const byUser = new Map();
for (const event of JSON.parse(JSON.stringify(events))) {
  byUser.set(event.user, [...(byUser.get(event.user) ?? []), event]);
}
console.log(byUser.size);
