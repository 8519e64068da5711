database_name: metalcast
sqlalchemy_uri: postgresql+psycopg2://superset:XXXXXXXXXX@postgres:5432/metalcast
expose_in_sqllab: true
allow_dml: false
allow_csv_upload: false
extra: {}
uuid: 84837689-15aa-5ef0-a410-78553001c660
version: 1.0.0
