"""LSTM, GRU and plain recurrent layers."""

import threading

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

import fusejit
import harness
from formats import save_as

LAYERS = {
    "lstm": lambda: nn.LSTM(5, 7),
    "deep_lstm": lambda: nn.LSTM(5, 24, 2, batch_first=True, bidirectional=True, dropout=0.5),
    "projected_lstm": lambda: nn.LSTM(5, 7, 2, bias=False, proj_size=3, bidirectional=True),
    "gru": lambda: nn.GRU(5, 17),
    "deep_gru": lambda: nn.GRU(5, 7, 2, bias=False, batch_first=True, bidirectional=True),
    "tanh": lambda: nn.RNN(5, 7, 3),
    "relu": lambda: nn.RNN(5, 1, nonlinearity="relu", bidirectional=True),
}
each_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


class FromZeros(nn.Module):
    """Scripting an nn.LSTM by itself leaves its overloaded `forward` out."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x, None)


@each_layer
@pytest.mark.parametrize("script", [False, True])
def test_any_length_and_batch(check, make, script):
    model = FromZeros(make())
    module = check(model, torch.randn(6, 3, 5), script=script)
    harness.assert_matches_eager(module, model, torch.randn(9, 4, 5))
    compiles = module.stats()["compiles"]
    for sizes in [(2, 7), (300, 2), (11, 33)]:
        harness.assert_matches_eager(module, model, torch.randn(*sizes, 5))
    assert module.stats()["compiles"] == compiles
    for sizes in [(1, 1), (1, 4), (4, 1)]:
        harness.assert_matches_eager(module, model, torch.randn(*sizes, 5))


@each_layer
def test_one_step(check, make):
    check(FromZeros(make()), torch.randn(1, 1, 5), script=True)


@pytest.mark.parametrize("suffix", ["pt2", "legacy.onnx"])
@pytest.mark.parametrize("name", ["deep_lstm", "gru", "deep_gru", "relu"])
def test_other_formats(tmp_path, name, suffix):
    model, x = FromZeros(LAYERS[name]()), torch.randn(6, 3, 5)
    actual = fusejit.load(save_as(tmp_path, suffix, model, (x,)), verify=True)(x)
    leaves = torch.utils._pytree.tree_leaves
    torch.testing.assert_close(leaves(actual), leaves(model(x)))


def test_the_input_is_one_product_and_the_steps_are_a_loop(check):
    x = torch.randn(50, 3, 5)
    plan = check(FromZeros(nn.LSTM(5, 32)), x).explain(x, after="dce")
    assert plan.count("= prim::Recurrence") == 1
    assert plan.count("fj::matmul[panel=") == 2


def test_between_convolutions_and_with_no_batch(check):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.before, self.after = nn.Conv1d(3, 16, 3), nn.Conv1d(32, 2, 1)
            self.layer = nn.LSTM(16, 32)

        def forward(self, x):
            y, _ = self.layer(self.before(x).relu().permute(2, 0, 1))
            return self.after(y.permute(1, 2, 0)).sort(2)[0]

    model = Model()
    module = check(model, torch.randn(2, 3, 20), script=True)
    for sizes in [(1, 3, 9), (0, 3, 9)]:
        harness.assert_matches_eager(module, model, torch.randn(sizes))


def test_given_states_and_weights(check):
    def program(x, h, c, *weights):
        return torch.lstm(x, (h, c), weights, True, 1, 0.0, False, False, False)

    weights = [weight.detach() for weight in nn.LSTM(5, 7).double().parameters()]
    h, c = torch.randn(2, 1, 7, 3).double().mT
    check(program, torch.randn(3, 6, 5).double().transpose(0, 1), h, c, *weights)


def test_sixteen_bit_floats_round_only_at_the_end(load):
    model, x = FromZeros(nn.GRU(5, 7)).bfloat16(), torch.randn(20, 3, 5).bfloat16()
    actual = load(model, x)(x)
    expected = [result.bfloat16() for result in model.float()(x.float())]
    torch.testing.assert_close(list(actual), expected)


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
@pytest.mark.parametrize("bias", [False, True])
def test_cells(check, kind, bias):
    check(kind(5, 19, bias=bias), torch.randn(3, 5), script=True)


class Packed(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        output, states = self.layer(packed)
        return rnn.pad_packed_sequence(output, True, -1.0, total_length=9), states


@pytest.mark.parametrize("name", ["deep_lstm", "deep_gru"])
def test_packed_sequences(check, name):
    model, x = Packed(LAYERS[name]()), torch.randn(4, 8, 5)
    module = check(model, x, torch.tensor([3, 8, 1, 3]), script=True)
    for lengths in [[1, 1, 1, 1], [2, 5, 7, 4], [8, 8, 8, 8]]:
        harness.assert_matches_eager(module, model, x, torch.tensor(lengths))
    for lengths in [[3, 0, 1, 3], [9, 1, 1, 1]]:
        with pytest.raises(fusejit.Error, match="lengths between 1 and 8"):
            module(x, torch.tensor(lengths))


def test_a_state_of_another_size_is_refused(load):
    def program(x, h, a, b):
        return torch.gru(x, h, (a, b), False, 1, 0.0, False, False, False)

    x, a, b = torch.randn(4, 2, 5), torch.randn(9, 5), torch.randn(9, 3)
    with pytest.raises(fusejit.Error, match=r"float32\[3, 3\] does not fit a recurrent layer"):
        load(program, x, torch.randn(1, 2, 3), a, b)(x, torch.randn(1, 3, 3), a, b)


def test_a_long_sequence_can_be_cancelled(check):
    x = torch.randn(1000, 1, 5)
    module = check(FromZeros(nn.GRU(5, 7)), x)
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(fusejit.Cancelled):
        module.call(x, cancel=cancel)
