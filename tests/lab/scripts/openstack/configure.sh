# Each service's config file, and clouds.yaml.
login="auth_type=password
auth_url=$url:$keystone/v3
username=admin
password=lab-Passw0rd
user_domain_id=default"
admin="$login
project_name=admin
project_domain_id=default
region_name=RegionOne"
mysql=mysql+pymysql://root@127.0.0.1:$database

configure() { # SERVICE [DATABASE_URL], with its own sections on standard input
  cat >"$etc/$1.conf" <<END
[DEFAULT]
host=host-ovs-no_filter
my_ip=127.0.0.1
state_path=$dir/state
transport_url=rabbit://guest:guest@127.0.0.1:$rabbit/
[database]
connection=${2:-$mysql/${1%-api}}
[oslo_concurrency]
lock_path=$dir/state
[keystone_authtoken]
www_authenticate_uri=$url:$keystone/v3
interface=public
service_token_roles=admin
$admin
$(cat)
END
}

configure keystone <<END
[fernet_tokens]
key_repository=$dir/fernet
[fernet_receipts]
key_repository=$dir/fernet
[credential]
key_repository=$dir/fernet
[identity]
password_hash_rounds=4
[token]
expiration=86400
END

configure glance-api <<END
[DEFAULT]
enabled_backends=fs:file
[glance_store]
default_backend=fs
[fs]
filesystem_store_datadir=$dir/images
[os_glance_staging_store]
filesystem_store_datadir=$dir/staging
[os_glance_tasks_store]
filesystem_store_datadir=$dir/tasks
[paste_deploy]
flavor=keystone
config_file=$venv/etc/glance/glance-api-paste.ini
END

configure placement <<END
[placement_database]
connection=$mysql/placement
END

configure neutron "sqlite:///$dir/neutron.db?timeout=60" <<END
[DEFAULT]
host=localhost
core_plugin=ml2
service_plugins=router
api_paste_config=$venv/etc/neutron/api-paste.ini
notify_nova_on_port_status_changes=false
notify_nova_on_port_data_changes=false
dhcp_agent_notification=false
[ml2]
type_drivers=local,flat
tenant_network_types=local
mechanism_drivers=test
extension_drivers=port_security
END

# Pages of two, so that every listing of servers, flavors and volumes has several.
cp "$venv/etc/nova/api-paste.ini" "$etc"
configure nova <<END
[DEFAULT]
compute_driver=fake.FakeDriver
allow_resize_to_same_host=true
vif_plugging_is_fatal=false
vif_plugging_timeout=0
[api]
max_limit=2
[api_database]
connection=$mysql/nova_api
[wsgi]
api_paste_config=$venv/etc/nova/api-paste.ini
[conductor]
workers=1
[scheduler]
workers=1
[quota]
instances=-1
cores=-1
ram=-1
[vnc]
enabled=false
[placement]
$admin
[neutron]
$admin
[cinder]
catalog_info=block-storage::publicURL
[service_user]
send_service_user_token=true
$admin
END

configure cinder <<END
[DEFAULT]
api_paste_config=$venv/etc/cinder/api-paste.ini
enabled_backends=fake
scheduler_default_filters=AvailabilityZoneFilter,CapabilitiesFilter
osapi_max_limit=2
[fake]
volume_driver=cinder.tests.fake_driver.FakeLoggingVolumeDriver
target_helper=fake
target_ip_address=127.0.0.1
[nova]
$admin
END

configure heat <<END
[DEFAULT]
num_engine_workers=1
deferred_auth_method=trusts
auth_encryption_key=0123456789abcdef0123456789abcdef
[paste_deploy]
api_paste_config=$venv/etc/heat/api-paste.ini
[trustee]
$login
END

cat >"$dir/clouds.yaml" <<END
clouds:
  lab:
    region_name: RegionOne
    auth:
      auth_url: $url:$keystone/v3
      username: admin
      password: lab-Passw0rd
      project_name: admin
      user_domain_id: default
      project_domain_id: default
END
