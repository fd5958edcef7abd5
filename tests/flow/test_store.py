from proflint.flow.domain.finder import Finder
from proflint.flow.domain.store import Store
from proflint.flow.domain.values import UNBOUND, Const, Instance

ONE, TWO = Const(1), Const(2)


def test_undo_restores_what_was_written_added_and_deleted():
    store = Store()
    cells = store.allocate()
    store.write(cells, "changed", ONE), store.write(cells, "deleted", ONE)
    mark = store.mark()
    store.write(cells, "changed", TWO), store.write(cells, "added", TWO), store.write(cells, "deleted", UNBOUND)
    changes = store.undo(mark)
    assert cells.values == {"changed": ONE, "deleted": ONE}
    store.apply(changes)
    assert cells.values == {"changed": TWO, "added": TWO}


def test_an_inner_mark_undoes_only_its_own_writes():
    store = Store()
    cells = store.allocate()
    outer = store.mark()
    store.write(cells, "x", ONE)
    inner = store.mark()
    store.write(cells, "x", TWO)
    store.undo(inner)
    assert cells.values == {"x": ONE}
    store.undo(outer)
    assert cells.values == {}


def test_cells_that_are_newer_than_a_mark_keep_their_values():
    store = Store()
    mark = store.mark()
    cells = store.allocate()
    store.write(cells, "x", ONE)
    assert store.undo(mark) == {}
    assert cells.values == {"x": ONE}


def test_what_an_import_writes_outlasts_the_branch_that_caused_it():
    store = Store()
    mark = store.mark()
    with store.permanently():
        module = store.allocate()
        store.write(module, "x", ONE)
    store.write(module, "x", TWO)
    store.undo(mark)
    assert module.values == {"x": ONE}


def test_a_finder_forgets_that_an_object_was_barren_once_it_is_not():
    finder = Finder(lambda value: value is wanted)
    store = Store(finder)
    outer, inner, wanted = (Instance(store.allocate(), None) for _ in range(3))
    store.write(outer.cells, "inner", inner), store.write(inner.cells, "outer", outer)
    assert finder.leading([outer]) == {}
    store.write(inner.cells, "it", wanted)
    assert list(finder.leading([outer])) == [wanted, inner, outer]
