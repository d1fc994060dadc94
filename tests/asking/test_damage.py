import pytest

from vcjax.asking.answers import Answer, AnswerStore, Kind
from vcjax.asking.marks import Mark
from vcjax.errors import InputError

PAGE = 4096
DAMAGE = {
    "cut short": (lambda content: content[:-PAGE], 50),
    "a page of zeros": (lambda content: content[: -2 * PAGE] + bytes(PAGE) + content[-PAGE:], 60),
    "a garbled row": (lambda content: content.replace(b'"name": "7.jpg"', b'"name"; "7.jpg"'), 79),
    "no header": (lambda content: b"x" * 100 + content[100:], 0),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    store = AnswerStore(path := tmp_path_factory.mktemp("answers") / "answers.sqlite")
    store.set_origin("wheel", "cars", {"seed": 3})
    for number in range(80):
        said = Kind.WRONG_BOX, ("wheel",), (Mark("wheel", (1, 2, 3, number)),), 1
        store.add(Answer(f"{number:064}", f"{number}.jpg", None, (0, 0, 9, 9), *said), ["wheel"], revision=number)
    return path.read_bytes(), store.history("wheel").log


@pytest.mark.parametrize("kind", DAMAGE)
def test_what_can_be_read_of_damaged_answers_is_kept(sound, tmp_path, kind):
    (content, answers), (spoil, least) = sound, DAMAGE[kind]
    (path := tmp_path / "answers.sqlite").write_bytes(spoil(content))
    with pytest.raises(InputError, match=r"is damaged. Run `vcjax ask`"):
        AnswerStore(path).history("wheel")
    with pytest.raises(InputError, match="Run the command again"):
        AnswerStore.mended(path)
    store = AnswerStore.mended(path)
    kept = store.history("wheel").log
    assert least <= len(kept) < 80 and set(kept) <= set(answers)
    assert store.origin("wheel") == (("cars", {"seed": 3}) if least else ("", {}))
    assert [copy.read_bytes() for copy in tmp_path.glob("answers.damaged-*")] == [spoil(content)]
