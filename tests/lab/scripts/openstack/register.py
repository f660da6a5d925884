"""register.py TYPE=URL...: put services in keystone's catalogue, and let its admin act as their user."""

import sys

import openstack

cloud = openstack.connect(cloud="lab")
for kind, url in (word.split("=") for word in sys.argv[1:]):
    service = cloud.identity.create_service(name=kind, type=kind)
    for interface in ("public", "internal"):
        cloud.identity.create_endpoint(service_id=service.id, interface=interface, url=url, region_id="RegionOne")
role = cloud.identity.find_role("service")
cloud.identity.assign_project_role_to_user(cloud.current_project_id, cloud.current_user_id, role)
