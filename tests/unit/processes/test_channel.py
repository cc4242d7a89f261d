import threading

from testcam.processes.channel import Message, MessageChannel, create_channel


class Text(Message, frozen=True):
    value: str


def test_messages_of_any_size_arrive_in_order_until_the_stream_ends():
    sender, child_socket = create_channel(Text)
    messages = [Text("x" * size) for size in (0, 1, 3_000_000, 2)]

    def send_messages():
        for message in messages:
            sender.send(message)
        sender.close_output()

    threading.Thread(target=send_messages).start()
    assert list(MessageChannel(child_socket.detach(), Text)) == messages


def test_nothing_raises_after_the_peer_has_exited_in_the_middle_of_a_message():
    channel, child_socket = create_channel(Text)
    with child_socket:
        child_socket.sendall(b"\x09\x00\x00\x00abc")
    assert channel.receive_message() is None and not channel.send(Text("a"))
