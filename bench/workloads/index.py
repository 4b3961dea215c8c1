"""Builds an inverted index of small objects, then looks terms up in a scattered order."""

DOCUMENTS = 200_000
TERMS = 100_003

index: dict[str, list[tuple[int, str]]] = {}
for document in range(DOCUMENTS):
    index.setdefault(f"term{document * 7919 % TERMS}", []).append((document, f"title of document {document}" * 4))
found = sum(len(title) for term in range(TERMS) for _, title in index[f"term{term * 31 % TERMS}"])
print(found)
