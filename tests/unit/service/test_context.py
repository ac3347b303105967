from palate.records import Item
from palate_service.context import Context
from palate_service.settings.schema import Settings


def test_embeddings_of_another_size_are_warned_of_until_they_are_replaced():
    context = Context(Settings())
    sizes = {"a": 2, "b": 2, "c": 3}
    context.items.catalog.apply([(i, Item(i, embedding=[1] * size)) for i, size in sizes.items()])
    [warning] = context.embedding_warnings
    assert "2 numbers" in warning and warning.endswith("another size: 1.")
    context.items.catalog.apply([("c", Item("c", embedding=[1, 2]))])
    assert context.embedding_warnings == []
