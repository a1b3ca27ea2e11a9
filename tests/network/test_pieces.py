import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pellucid import PellucidError, compile_relu, knots, linear_piece, load


class Envelope(nn.Module):
    def forward(self, z):
        return torch.minimum(torch.maximum(z, z.roll(1, 1) - 0.1), 0.5 - z.roll(2, 1))


ACTIVATIONS = st.sampled_from([nn.ReLU(), nn.LeakyReLU(0.1), nn.Hardtanh(-0.2, 0.3), Envelope()])


def deep(seed, activation, depth=3, outputs=1):
    torch.manual_seed(seed)
    hidden = [module for k in range(depth) for module in (nn.Linear(6 if k else 2, 6), activation)]
    return load(nn.Sequential(*hidden, nn.Linear(6, outputs)), x_scale=([1, -1], [2, 0.5]))


@given(st.integers(0, 1000), ACTIVATIONS, st.integers(1, 4))
def test_a_piece_is_the_network_within_its_faces(seed, activation, depth):
    net, rng = deep(seed, activation, depth), np.random.default_rng(seed)
    point = rng.normal(size=2)
    piece = linear_piece(net, point)
    np.testing.assert_allclose(piece.slopes, net.slopes(point)[0], atol=1e-14)
    near = point + rng.normal(size=(500, 2)) * np.geomspace(1e-6, 3, 500)[:, None]
    inside = (near @ piece.normals.T <= piece.limits).all(1)
    assert 0 < inside.sum() < 500
    np.testing.assert_allclose(net.predict(near[inside]), near[inside] @ piece.slopes + piece.intercept, atol=1e-13)


@given(st.integers(0, 1000), ACTIVATIONS, st.integers(1, 4))
def test_the_knots_are_all_the_bends_and_no_more(seed, activation, depth):
    net, start, end = deep(seed, activation, depth), np.array([-6, 2.0]), np.array([7, -3.0])
    found, t = knots(net, start, end), np.linspace(0, 1, 2001)
    ends, values = [0, *found.fractions, 1], [*net.predict(start), *found.values, *net.predict(end)]
    np.testing.assert_allclose(np.interp(t, ends, values), net.predict(start + t[:, None] * (end - start)), atol=1e-13)
    assert (np.abs(np.diff(np.diff(values) / np.diff(ends))) > 1e-9).all()


def test_a_piece_reaches_to_the_knots_on_either_side():
    net = deep(0, nn.ReLU(), 1)
    places = knots(net, [-50, 0], [50, 0]).points[:, 0]
    assert linear_piece(net, [places[1:3].mean(), 0]).reach["x0"] == pytest.approx(places[1:3])


def test_lis_three_segments():
    net = compile_relu("x**2", {"x": (1, 4)}, tolerance=0.13, method="li")
    assert [linear_piece(net, {"x": x}).slopes.item() for x in (1.5, 2.5, 3.5)] == pytest.approx([3, 5, 7])


def test_a_sawtooth_network_has_far_more_knots_than_units():
    net = compile_relu("x**2", {"x": (0, 1)}, tolerance=1e-6)
    gaps = np.diff(knots(net, 0, 1).fractions)
    assert len(gaps) > 5 * net.units
    assert gaps.max() ** 2 / 8 <= 1e-6  # the best line on a piece of x² misses by this


def test_several_outputs_and_no_knots():
    net = deep(0, nn.ReLU(), outputs=3)
    np.testing.assert_allclose(linear_piece(net, [0, 1]).slopes, net.slopes([0, 1])[0])
    assert knots(net, [-5, 0], [5, 1]).values.shape[1] == 3
    assert len(knots(net, [1, 1], [1, 1])) == len(knots(nn.Linear(2, 1), [0, 0], [1, 1])) == 0


def test_a_smooth_network_has_no_pieces():
    with pytest.raises(PellucidError, match="uses tanh"):
        knots(deep(0, nn.Tanh()), [0, 0], [1, 1])
