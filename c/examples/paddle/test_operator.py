"""How the operator gets on with the rest of Paddle. `subject.py` checks its elements."""

import numpy as np
import paddle
import pytest
from setitem_paddle import from_scalars, set_value, set_value_

TAIL = [1], [3], [1], [0], [], []  # x[1:3]
ALL = [], [], [], [], [], []


def tracked(numbers, dtype="float32"):
    return paddle.to_tensor(numbers, dtype, stop_gradient=False)


@pytest.mark.parametrize("function", [set_value, paddle.jit.to_static(set_value, full_graph=True)])
def test_the_operator_has_a_gradient_in_both_modes(function):
    x, value = tracked([1, 2, 3]), tracked([9], "float64")
    out = function(x, value, *TAIL)
    (out * paddle.to_tensor([1.0, 2.0, 4.0])).sum().backward()
    assert (x.tolist(), out.tolist()) == ([1, 2, 3], [1, 9, 9])
    assert (x.grad.tolist(), value.grad.tolist(), value.grad.dtype) == ([1, 0, 0], [6], paddle.float64)


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_write_to_a_strided_view_reaches_its_base(is_tracked):
    x, value = paddle.zeros([3, 2]), paddle.to_tensor([7.0, 8.0], stop_gradient=not is_tracked)
    set_value_(x[:, 1], value, *TAIL)
    assert x.tolist() == [[0, 0], [0, 7], [0, 8]]


def test_a_tracked_value_may_be_a_view_of_x():
    leaf = tracked([1, 2, 3])
    x = leaf.clone()
    set_value_(x, x[:2], *TAIL)
    x.sum().backward()
    assert (x.tolist(), leaf.grad.tolist()) == ([1, 1, 2], [2, 1, 0])


def test_a_leaf_is_written_only_under_no_grad():
    x, one = tracked([0, 0, 0]), paddle.ones([])
    with pytest.raises(ValueError, match="leaf"):
        set_value_(x, one, *TAIL)
    assert x.tolist() == [0, 0, 0]
    with paddle.no_grad():
        set_value_(x, one, *TAIL)
    assert x.tolist() == [0, 1, 1]


def test_backward_refuses_a_saved_tensor_that_was_written():
    weight, x = tracked([1, 2, 3]), paddle.ones([3])
    loss = (weight * x).sum()
    set_value_(x, paddle.zeros([]), *TAIL)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("function", [set_value, set_value_])
def test_bad_input_names_its_rule(function):
    with pytest.raises(ValueError, match=r"cannot assign shape \[2\].*\(rule S6\)"):
        function(paddle.zeros([3]), paddle.zeros([2]), *ALL)


def test_scalars_keep_their_digits():
    x = paddle.zeros([3], "int64")
    assert from_scalars(x, [3], [2**53 + 1, -2.9, True]).tolist() == [2**53 + 1, -2, 1]
    with pytest.raises(TypeError):
        from_scalars(x, [], [np.float32(1.5)])
