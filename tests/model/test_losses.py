from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from gaic_lab.model.batch import IGNORED
from gaic_lab.model.losses import supervised_loss
from gaic_lab.model.matcher import Logits


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.bfloat16, 4e-3), (torch.float16, 1e-3)])
def test_the_token_loss_and_its_gradient_equal_torchs(dtype, tolerance):
    logits = (4 * torch.randn(6, 50, generator=torch.Generator().manual_seed(0))).to(dtype).requires_grad_()
    answers = torch.tensor([3, 0, IGNORED, 49, int(logits[4].argmax()), IGNORED])
    ours = supervised_loss(Logits(None, logits), SimpleNamespace(answers=answers, weights=torch.zeros(1)))
    plain = F.cross_entropy(logits.float(), answers, ignore_index=IGNORED)
    torch.testing.assert_close(ours, plain, atol=tolerance, rtol=tolerance)
    torch.testing.assert_close(*(torch.autograd.grad(x, logits)[0] for x in (ours, plain)), atol=tolerance, rtol=0)
