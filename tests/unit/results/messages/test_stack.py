import pytest

from testcam.results.messages import parse_stack_frames


@pytest.mark.parametrize(
    ("message", "expected_frames"),
    [
        (
            'Traceback (most recent call last):\n  File "/a/t.py", line 9, in test\n    f()\n'
            '  File "<string>", line 1\n  File "/a b/u.py", line 2, in f\nKeyError: 1',
            [("/a b/u.py", 2), ("/a/t.py", 9)],
        ),
        (
            "t.py:9: \n_ _\nu.py:4: in f\n    g()\nv.py:2: KeyError",
            [("v.py", 2), ("u.py", 4), ("t.py", 9)],
        ),
        ("assert 1 == 2\n\ntests/t.py:12", [("tests/t.py", 12)]),
        (
            "Error: x\r\n    at eval (eval at f (:1:2), <anonymous>:1:19)\r\n"
            "    at async Page.pay [as go] (/a (b)/p.js:3:4)\r\n    at file:///a%20b/t.mjs:7:1\r\n"
            "    at f (node:internal/timers:1:2)\r\n    at C:\\a\\t.js:8:1",
            [("/a (b)/p.js", 3), ("/a b/t.mjs", 7), ("C:\\a\\t.js", 8)],
        ),
        (
            "java.lang.Error\n\tat app//org.junit.Assert.fail(Assert.java:89)\n"
            "\tat shop.CartTest$1.adds an item(CartTest.kt:24)\n\tat a.B.c(Native Method)\n"
            "\tat java.base/java.util.List.of(List.java:5)\n\tat Ui.b(Ui.java:7)",
            [
                ("org/junit/Assert.java", 89),
                ("shop/CartTest.kt", 24),
                ("java/util/List.java", 5),
                ("Ui.java", 7),
            ],
        ),
        (
            "no\n# ./lib/a.rb:3:in 'pay'\n./spec/a_spec.rb:12:in `block (2 levels)'",
            [("./lib/a.rb", 3), ("./spec/a_spec.rb", 12)],
        ),
        ("CartTest#test_a [test/cart_test.rb:6]:\nno", [("test/cart_test.rb", 6)]),
        ("Could not reach shop.test:8080\nshop.test:8080\nat 12:30:45\nhttp://a.test:80", []),
    ],
    ids=["python", "pytest", "stored", "node", "java", "rspec", "minitest", "no frames"],
)
def test_stack_frames_are_parsed_innermost_first(message, expected_frames):
    assert parse_stack_frames(message) == expected_frames
