# The password comes from PGPASSWORD, and providers from their usual variables. Both are in the Secret "finis".
database: postgres://finis@postgres/finis
hosts: [finis, "finis.*"] # the Service's names; add your Ingress's
drain: 5m # an agent's call can stream for minutes
