# One image runs every service. From the repository's root: docker build -f deploy/Dockerfile -t locum .
FROM python:3.13-slim AS build
ENV HF_HOME=/opt/locum/encoder
WORKDIR /source
COPY . .
RUN python -m venv /opt/locum
RUN /opt/locum/bin/pip install --no-cache-dir --constraint constraints.txt .
# The default encoder, so that the gateway needs no download and no writable disk.
RUN /opt/locum/bin/python -c "from locum.estate.config.gateway import Encoder; from locum_gateway.encoder import fetch; fetch(Encoder())"
RUN chmod -R a+rX /opt/locum

FROM python:3.13-slim
COPY --from=build /opt/locum /opt/locum
ENV PATH=/opt/locum/bin:$PATH HF_HOME=/opt/locum/encoder
# An image of your own adds its specialists' code: COPY . /app
ENV PYTHONPATH=/app LOCUM_FILE=/app/locum.yaml LOCUM_LISTEN=0.0.0.0:8080
WORKDIR /app
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["locum"]
CMD ["--help"]
