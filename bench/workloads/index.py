"""Builds an inverted index of small objects, then looks terms up in a scattered order."""

DOCUMENTS = 800_000
TERMS = 400_009

index: dict[str, list[tuple[int, str]]] = {}
for document in range(DOCUMENTS):
    index.setdefault(f"term{document * 7919 % TERMS}", []).append((document, f"title of document {document}" * 8))
found = sum(len(title) for term in range(TERMS) for _, title in index[f"term{term * 31 % TERMS}"])
print(found)
