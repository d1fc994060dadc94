import dataclasses

from tests.asking.loops import open_loop, photos
from vcjax import data
from vcjax.asking import labels
from vcjax.data import Dataset, Label


def test_only_what_a_person_said_counts_as_a_label_unless_predictions_are_asked_for(tmp_path):
    examples = photos(5)
    for index, example in enumerate(examples):
        (tmp_path / example.photo.name).write_bytes(example.photo.encoded())
        objects = (Label("cat", (0, 0, 100, 100), instance=0), Label("cat", (100, 0, 200, 100), instance=1))
        photo = data.Photo.from_path(tmp_path / example.photo.name)
        examples[index] = dataclasses.replace(example, photo=photo, objects=objects[: 1 + (index == 4)])
    loop = open_loop(tmp_path, examples)
    keys, box = [question.key for question in loop.questions()], (10, 10, 40, 40)
    loop.correct(*loop.questions(keys[:1]), [box])
    loop.absent(*loop.questions(keys[1:2]))
    loop.skip(*loop.questions(keys[2:3]))
    loop.accept(*loop.questions(keys[4:5]))
    guesses = {question.key: question.marks for question in loop.questions() if not question.answer}
    exported = labels.to_export(Dataset("pool", "coco", tuple(examples)), loop.answers, ["head"], guesses)
    data.write_coco(exported, tmp_path / "labels.json")

    def read(**options):
        examples = data.load(tmp_path / "labels.json", **options).examples
        return [[(p.box, p.ignore) for p in e.parts] if "head" in e.labelled else None for e in examples]

    assert read() == [[(box, False)], [], None, None, [(box, False), ((100, 0, 200, 100), True)]]
    assert read(predictions=True)[:4] == [[(box, False)], [], None, [(box, False)]]
