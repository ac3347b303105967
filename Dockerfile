FROM python:3.12-slim

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY shared /source/shared
COPY service /source/service
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[avro,protobuf,json-schema]' \
    && useradd --create-home --uid 10001 palate

USER 10001
WORKDIR /home/palate
ENV NUMBA_CACHE_DIR=/home/palate/.cache/numba
# A worker on another kind of processor compiles again when it first starts.
RUN palate compile

EXPOSE 6066
ENTRYPOINT ["palate"]
CMD ["worker"]
