"""The paper's results."""

from typing import NamedTuple

CITATION = (
    'Zhao Jing, Gong Weiguo and Yang Liping, "Mandarin-Sichuan dialect bilingual'
    ' text-independent speaker verification using GMM" (2008)'
)


class PublishedRow(NamedTuple):
    """The EERs on Mandarin and on dialect, and the degradation, in percent."""

    m_eer: float
    d_eer: float
    degradation: float


TABLE_2 = {
    "0/10": PublishedRow(6.45, 8.76, 35.74),
    "2/8": PublishedRow(6.96, 7.32, 5.13),
    "4/6": PublishedRow(8.92, 9.17, 2.79),
    "5/5": PublishedRow(10.69, 10.40, 2.81),
    "6/4": PublishedRow(9.31, 8.06, 15.43),
    "8/2": PublishedRow(9.15, 8.46, 8.06),
    "10/0": PublishedRow(9.31, 6.62, 40.53),
}
