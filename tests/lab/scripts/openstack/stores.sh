# RabbitMQ, MariaDB, and each service's tables.
echo '[].' >rabbit/plugins
echo "listeners.tcp.1 = 127.0.0.1:$rabbit" >rabbit/rabbitmq.conf
export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$epmd
daemon epmd epmd
await epmd epmd -names
daemon rabbit env ERL_FLAGS='-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none' \
  RABBITMQ_NODENAME=lab@localhost RABBITMQ_DIST_PORT="$erlang" RABBITMQ_CONFIG_FILE="$dir/rabbit/rabbitmq.conf" \
  RABBITMQ_MNESIA_BASE="$dir/rabbit/db" RABBITMQ_LOG_BASE="$dir/rabbit/log" \
  RABBITMQ_ENABLED_PLUGINS_FILE="$dir/rabbit/plugins" /usr/lib/rabbitmq/bin/rabbitmq-server

sql() { mariadb --no-defaults -h127.0.0.1 -P"$database" -uroot -e "$1"; }
mariadb-install-db --no-defaults --datadir="$dir/db" --auth-root-authentication-method=normal --skip-test-db >/dev/null
daemon database /usr/sbin/mariadbd --no-defaults --user=root --datadir="$dir/db" --bind-address=127.0.0.1 \
  --port="$database" --socket="$dir/db.sock" --innodb-flush-log-at-trx-commit=0 --debug-no-sync --innodb-file-per-table=0
await database sql "select 1"
for name in keystone glance placement nova nova_api cell0 cinder heat; do
  sql "create database $name character set utf8"
done

(
  manage keystone db_sync
  manage keystone fernet_setup --keystone-user root --keystone-group root
  manage keystone bootstrap --bootstrap-password lab-Passw0rd --bootstrap-region-id RegionOne \
    --bootstrap-public-url "$url:$keystone/v3" --bootstrap-internal-url "$url:$keystone/v3"
  manage glance-api db_sync
  manage placement db sync
  manage heat db_sync
) &
first=$!
(
  manage nova api_db sync
  manage nova cell_v2 map_cell0 --database_connection "$mysql/cell0"
  manage nova cell_v2 create_cell --name cell1
  manage nova db sync
) &
second=$!
manage cinder db sync
python - <<END
import sqlalchemy
from neutron.db.migration.models import head

engine = sqlalchemy.create_engine("sqlite:///$dir/neutron.db")
engine.connect().exec_driver_sql("pragma journal_mode=wal")
head.get_metadata().create_all(engine)
END
wait $first
wait $second
await rabbit bash -c "</dev/tcp/127.0.0.1/$rabbit"
