"""On the test hosts, Ray learns its own address from its route to the head, and not to a public address."""

import os
import sys


class BeforeRaysServices:
    @staticmethod
    def find_spec(name, *_):
        if name == "ray._private.services":
            from ray._common import network_utils

            own_address, head = network_utils.node_ip_address_from_perspective, os.environ["TEST_HEAD"]
            network_utils.node_ip_address_from_perspective = lambda to=None: own_address(to or head)


sys.meta_path.insert(0, BeforeRaysServices)
