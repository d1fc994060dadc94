import _thread
import io
import socket
import threading
import urllib.parse

import pytest
from PIL import Image

from tests.asking.loops import open_loop, photos
from vcjax.annotate import access, server, serving
from vcjax.annotate.app import create_app
from vcjax.asking.loop import guesser_of
from vcjax.cli import ask
from vcjax.errors import InputError

MARK = {"part": "head", "box": [10, 10, 60, 40]}


@pytest.fixture
def loop(tmp_path):
    yield (loop := open_loop(tmp_path, photos(3)))
    guesser_of(loop).stop()


@pytest.fixture
def client(loop):
    return create_app(loop, threading.Lock(), token=None).test_client()


def reply(client, **changes):
    state = client.get("/api/state").json
    seen = {"part": state["part"], "revision": state["revision"], "key": state["question"]["key"]}
    seen |= {"parts": state["parts"], "offered": state["question"]["marks"]}
    return seen | {"verdict": "marks", "marks": [MARK], "template": "new", "mirrored": False} | changes


def test_a_repeated_answer_or_undo_happens_once(client, loop):
    for _ in range(2):
        answer = reply(client)
        assert [client.post("/api/answer", json=answer).status_code for _ in range(2)] == [200, 409]
    undo = reply(client)
    assert [client.post("/api/undo", json=undo).status_code for _ in range(2)] == [200, 409]
    assert len(loop.answers) == 1


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"part": "tail"}, 409),
        ({"key": "elsewhere"}, 409),
        ({"revision": "0"}, 400),
        ({"verdict": "maybe"}, 400),
        ({"marks": [MARK | {"box": [1, 2, 3]}]}, 400),
        ({"marks": [MARK | {"polygons": [[1, 2, 3, 4]]}]}, 400),
        ({"marks": [MARK | {"point": [900, 2]}]}, 400),
        ({"marks": [MARK | {"part": "tail"}]}, 400),
        ({"verdict": "accept", "offered": [MARK | {"box": [300, 0, 400, 9]}]}, 400),
        ({"parts": [{"name": "a,b", "shape": "box"}]}, 400),
        ({"parts": [{"name": "tail", "shape": "circle"}]}, 400),
        ({"template": 4}, 400),
        ({"marks": "x" * 2**23}, 413),
    ],
)
def test_a_bad_reply_gets_a_message_and_records_nothing(client, loop, changes, status):
    response = client.post("/api/answer", json=reply(client, **changes))
    assert (response.status_code, bool(response.json["error"]), loop.history().revision) == (status, True, 0)


@pytest.mark.parametrize("path", ["/api/answer", "/api/undo"])
def test_deeply_nested_json_is_a_bad_request(client, path):
    response = client.post(path, data="[" * 30_000 + "]" * 30_000, content_type="application/json")
    assert (response.status_code, response.json) == (400, {"error": "The reply is nested too deeply."})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "photos.example"}, 400),
        ({"Host": "photos.example", "Origin": "http://photos.example"}, 400),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_origins_and_host_names_are_refused(client, loop, headers, status):
    answer = reply(client)
    for path in ("/", "/api/state", f"/photos/{answer['key']}/large"):
        assert client.get(path, headers=headers).status_code == status
    assert client.post("/api/answer", json=answer, headers=headers).status_code == status
    assert not loop.answers


@pytest.mark.parametrize("query", [{}, {"token": ""}, {"token": "secre"}, {"token": "sécret"}])
def test_without_the_token_nothing_is_shown_or_taken(client, loop, query):
    answer, guarded = reply(client), create_app(loop, threading.Lock(), "secret").test_client()
    for path in ("/", "/api/state", "/api/ping", "/api/gallery", f"/photos/{answer['key']}/large"):
        assert guarded.get(path, query_string=query).status_code == 403
    for path in ("/api/answer", "/api/undo"):
        assert guarded.post(path, json=answer, query_string=query).status_code == 403
    assert not loop.answers
    assert guarded.post("/api/answer?token=secret", json=answer).status_code == 200 and loop.answers


def test_a_token_lasts_for_one_user_and_port_and_only_that_user_can_read_its_secret(tmp_path, monkeypatch):
    def token(user, port=20_000):
        monkeypatch.setattr(access.platformdirs, "user_state_path", lambda name: tmp_path / user)
        return access.token_for(port)

    assert token("me") == token("me") and len({token("me"), token("you"), token("me", 20_001)}) == 3
    assert (tmp_path / "me/page-secret").stat().st_mode & 0o077 == 0
    assert token("me/page-secret") != token("me/page-secret")  # It has no folder that can be written.


def test_the_gallery_lists_each_photo_under_one_heading_and_the_least_sure_first(client, loop):
    def listed(showing):
        return [own["name"] for own in client.get(f"/api/gallery?showing={showing}&limit=9").json["questions"]]

    client.post("/api/answer", json=reply(client))
    guesser_of(loop).stop()
    rest = sorted({"0.png", "1.png", "2.png"} - {loop.answers[0].name})
    guesser_of(loop).beliefs(loop.history()).quick.fits["head"].predictions.scores[int(rest[1][0])] = 0.6
    assert (listed("answered"), listed("labelled")) == ([loop.answers[0].name], [])
    assert (listed("predicted"), listed("doubtful")) == (rest, rest[::-1])


def test_only_the_pools_photos_are_served(client):
    key = reply(client)["key"]
    assert Image.open(io.BytesIO(client.get(f"/photos/{key}/large").data)).size == (200, 100)
    for path in ("/photos/0.png/large", f"/photos/{key}/part", "/static/../app.py", "/answers.sqlite"):
        assert client.get(path).status_code == 404


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(loop, monkeypatch):
    bound, create = [], socket.create_server
    monkeypatch.setattr(server.socket, "create_server", lambda address: bound.append(address[0]) or create(address))
    with serving(loop) as address:
        port = urllib.parse.urlsplit(address).port
        with pytest.raises(InputError, match=f"Port {port}"), serving(loop, port=port):
            pass
    assert bound == ["127.0.0.1"] * 2


def test_a_name_has_its_usual_port_and_another_while_that_is_taken(loop):
    usual = server.usual_port("cats")
    with serving(loop, port=usual):
        assert server.usual_port("cats") not in (usual, 0)
    assert server.usual_port("cats") == usual != server.usual_port("dogs")


def test_ctrl_c_ends_the_wait_where_it_only_sets_a_flag_as_on_windows(loop, tmp_path, monkeypatch):
    said = []

    def interrupt(line, flush):
        said.append(line)
        threading.Timer(0.05, _thread.interrupt_main).start()

    monkeypatch.setattr(ask, "print", interrupt, raising=False)
    for _ in range(2):
        ask._serve_until_stopped(loop, str(tmp_path), None)
    assert said[0] == said[1]  # The address too.
