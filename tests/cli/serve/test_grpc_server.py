import asyncio

import grpc
import uvloop

from rljob_cli.serve import grpc_server, ports


def test_a_stop_finishes_the_calls_that_have_begun_even_if_their_connection_has_hundreds():
    async def run():
        arrived, may_answer = asyncio.Semaphore(0), asyncio.Event()

        async def echo(message, since):
            arrived.release()
            await may_answer.wait()
            return message

        port, sent = ports.listen("127.0.0.1", 0), [b"%d" % n for n in range(300)]
        stop = await grpc_server.start(port, {"/test/Echo": echo}, 100)
        with grpc.insecure_channel(port.address) as channel:
            calls = list(map(channel.unary_unary("/test/Echo").future, sent))
            async with asyncio.timeout(20):
                for _ in sent:
                    await arrived.acquire()
                stopping = asyncio.ensure_future(stop())
                await asyncio.sleep(0.05)
                may_answer.set()
                await stopping
            assert [each.result(20) for each in calls] == sent

    uvloop.run(run())
