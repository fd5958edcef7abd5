from proflint.source.memory import forget, remembered


def test_an_answer_is_kept_until_it_is_forgotten():
    answer = remembered(2)(lambda key: [key])
    first = answer("a")
    assert answer("a") is first
    forget()
    assert answer("a") is not first
