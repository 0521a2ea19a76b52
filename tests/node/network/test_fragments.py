"""P-DATA through a socket's buffer, however the network cuts it up."""

from itertools import cycle
from unittest.mock import Mock, patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pynetdicom.association import Association
from pynetdicom.pdu import P_DATA_TF

from node.network.fragments import LAST, NotDataError, as_pdus, read_fragments
from node.network.transport import Entity, PromptSocket


def arriving(content, sizes=(10**6,)):
    unread, sizes = bytearray(content), cycle(sizes)

    def recv_into(buffer):
        count = min(next(sizes), len(buffer), len(unread))
        buffer[:count], unread[:count] = unread[:count], b""
        return count

    association = Association(Entity("NODE", timeout_s=1), "acceptor")
    return PromptSocket(association, client_socket=Mock(recv_into=recv_into))


@given(
    st.binary(min_size=1, max_size=600),
    st.integers(8, 200),
    st.lists(st.integers(1, 300), min_size=1),
)
def test_content_survives_any_pdu_size_and_any_cuts(content, max_pdu_bytes, sizes):
    connection, fragments = arriving(as_pdus(5, content, LAST, max_pdu_bytes=max_pdu_bytes), sizes), []
    # A buffer this small has to move what is unread, and to grow.
    with patch("node.network.transport.MAX_PDU_BYTES", 50):
        while not fragments or not fragments[-1][0] & LAST:
            ((context_id, fragment),) = read_fragments(connection)
            assert (context_id, len(fragment) + 5 <= max_pdu_bytes) == (5, True)
            fragments.append(bytes(fragment))
    assert b"".join(fragment[1:] for fragment in fragments) == content


def test_pynetdicom_reads_our_pdu():
    (pdu := P_DATA_TF()).decode(as_pdus(3, b"ab", LAST, max_pdu_bytes=0))
    assert list(map(tuple, pdu.to_primitive().presentation_data_value_list)) == [(3, b"\2ab")]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"\7\0\0\0\0\4\0\0\0\0", NotDataError),
        (b"\4\0\0\0\0\7\0\0\0\7\1\2a", NotDataError),
        (b"\4\0\0\0\0\7\0\0", ConnectionError),
        (b"\4\0\xff\xff\xff\xff", ConnectionError),
    ],
    ids=["abort", "item longer than its PDU", "cut short", "4 GB"],
)
def test_what_is_not_whole_data_is_refused(content, fault):
    with pytest.raises(fault):
        read_fragments(arriving(content))
