# The services themselves, and their entries in keystone's catalogue.
serve="python -O $here/openstack/serve.py"
daemon keystone $serve keystone.wsgi.api "$keystone"
daemon glance $serve glance.wsgi.api "$glance"
daemon placement $serve placement.wsgi.api "$placement"
daemon neutron $serve neutron.wsgi.api "$neutron"
await keystone curl -sf "$url:$keystone/v3"
OS_CLIENT_CONFIG_FILE=$dir/clouds.yaml python "$here/openstack/register.py" "image=$url:$glance" \
  "placement=$url:$placement" "network=$url:$neutron" "compute=$url:$nova/v2.1" "block-storage=$url:$cinder/v3" \
  "orchestration=$url:$heat/v1/%(project_id)s"

daemon nova $serve nova.wsgi.osapi_compute "$nova"
daemon cinder $serve cinder.wsgi.api "$cinder" --config-file "$etc/cinder.conf"
daemon heat $serve heat.wsgi.api "$heat" --config-file "$etc/heat.conf"
# Given the API's database, it asks every cell at start from threads of its own, and can stop for good there.
sed '/^\[api_database\]/,+1d' "$etc/nova.conf" >"$etc/compute.conf"
daemon nova-compute nova-compute --config-file "$etc/compute.conf"
for name in nova-conductor nova-scheduler cinder-scheduler cinder-volume heat-engine; do
  daemon $name $name --config-file "$etc/${name%-*}.conf"
done
for name in glance placement neutron nova cinder heat; do await $name curl -s "$url:${!name}/"; done
await nova-compute grep -q 'Compute node record created' "$dir/logs/nova-compute.log"
manage nova cell_v2 discover_hosts
