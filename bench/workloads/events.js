// Keeps many small objects live, and sends them through JSON and back.
const events = Array.from({ length: 700000 }, (_, id) => ({ id, user: `user${(id * 7919) % 300007}`, tags: [id, id % 7] }));
const byUser = new Map();
for (const event of JSON.parse(JSON.stringify(events))) {
  byUser.set(event.user, [...(byUser.get(event.user) ?? []), event]);
}
console.log(byUser.size);
