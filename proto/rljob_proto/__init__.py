"""The protocol between actors and a learner."""

PROTOCOL_VERSION = 6
"""Any change to the protocol raises it. Both ends must have the same."""
MISMATCH = "the actor speaks protocol version {}, and the learner {}"
"""In every version, this is why a learner refuses an actor of another."""
CONNECT_METHOD = "/rljob.v1.Learner/Connect"
MAX_MESSAGE_BYTES = 256 * 2**20

AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE = "ca.crt", "tls.crt", "tls.key"
# What proves a peer is the job's own authority, so one name serves for any address that is dialled.
PEER_NAME = "peer.rljob.internal"
